//! The guide's production install, on Kafka and PostgreSQL with TLS and passwords, behind an Ingress.
//! Then its agents are replaced by a release of their own, as in another cluster.

use runprint_rig::{
    Guard, ServerSetup, kafka::Kafka, pki::Authority, postgres::Postgres, runner::Job,
};
use runprint_sensor_tests::Describe;
use serde_json::{Value, json};

use super::{jobs, trial, upgrade};
use crate::{
    cluster::{Cluster, NODE_ADDRESS, eventually, say},
    guide,
    pull_request::Workflow,
    release::Release,
    runner::{NAMESPACE, ScaleSet},
};

const PASSWORD: &str = "made-up-password";
const HOSTS: [&str; 2] = ["ingest.example.org", "runprint.example.org"];
const INGEST_URL: &str = "https://ingest.example.org:8443";
const PAGES_URL: &str = "https://runprint.example.org:8443";
const TAINT: &str = "startup-taint.cluster-autoscaler.kubernetes.io/runprint";

/// Starts both, and makes the Secrets that their operators and a certificate manager would.
fn start_back_ends(cluster: &Cluster) -> (Kafka, Postgres) {
    let (rig, authority) = (&cluster.rig, Authority::new("Back ends"));
    let address = NODE_ADDRESS.to_string();
    for (stem, names) in [
        ("server", &[&*address][..]),
        ("client", &["runprint"]),
        ("public", &HOSTS),
    ] {
        authority.issue(names).write(&rig.path(stem));
    }
    for host in HOSTS {
        rig.dns.host(host, &address);
    }
    let setup = ServerSetup {
        address: NODE_ADDRESS,
        guard: Some(Guard {
            certificate: rig.path("server.pem"),
            key: rig.path("server.key"),
            clients: rig.write("ca.crt", authority.pem()),
            password: PASSWORD,
        }),
        ..ServerSetup::default()
    };
    let (postgres, kafka) = (
        Postgres::start_with(setup.clone()),
        Kafka::start_with(setup),
    );
    let url = postgres.url().replace('@', &format!(":{PASSWORD}@"));
    cluster.sh(&format!(
        "secret() {{ kubectl create secret --namespace runprint \"$@\"; }}
        secret generic events-cluster-ca-cert --from-file ca.crt
        secret generic runprint-kafka --from-literal password={PASSWORD}
        secret generic profiles-ca --from-file ca.crt
        secret generic profiles-app --from-literal uri={url}
        secret tls client --cert client.pem --key client.key
        secret tls runprint-public --cert public.pem --key public.key"
    ));
    (kafka, postgres)
}

/// Leaves what `runprint github setup` would, and returns the App's id.
fn register_app(cluster: &Cluster) -> u64 {
    let app = cluster.github.register_app(&[
        ("actions", "read"),
        ("issues", "read"),
        ("metadata", "read"),
        ("pull_requests", "write"),
    ]);
    cluster.github.subscribe_app(&[
        "issue_comment",
        "pull_request",
        "workflow_job",
        "workflow_run",
    ]);
    cluster.github.install_app("acme");
    cluster
        .rig
        .write("runprint-github/app-key.pem", app.private_key);
    for name in ["webhook-secret", "client-secret"] {
        cluster.rig.write(
            &format!("runprint-github/{name}"),
            "made-up-secret-of-some-length",
        );
    }
    app.id
}

fn our_values(cluster: &Cluster, kafka: &Kafka, app: u64) -> Value {
    let client = json!({ "existingSecret": "client" });
    json!({
        "kafka": { "brokers": [kafka.brokers()], "sasl": { "username": "runprint" }, "clientCertificate": client },
        "database": { "clientCertificate": client },
        "github": { "appId": app, "apiUrl": cluster.github.api_url(), "url": cluster.github.url() },
        "publicUrl": PAGES_URL,
        "settings": { "settle-wait": "0s" },
        "ingress": { "grpc": { "className": "traefik" }, "http": { "className": "traefik" } },
        // The node enforces neither, but the API server checks both.
        "networkPolicy": { "enabled": true, "clients": [{ "ipBlock": { "cidr": "10.0.0.0/8" } }] },
        "api": { "autoscaling": { "enabled": true, "minReplicas": 1 } },
    })
}

fn expect_pages_and_webhooks(cluster: &Cluster) {
    let status = |arguments: &str| {
        cluster.sh(&format!(
            "curl --silent --cacert ca.crt --location --output /dev/null --write-out '%{{http_code}}' {arguments}"
        ))
    };
    assert_eq!(
        status(&format!("--data '{{}}' {PAGES_URL}/github/webhook")),
        "401"
    );
    assert_eq!(status(&format!("{PAGES_URL}/auth/sign-in")), "200");
}

fn expect_metrics(cluster: &Cluster) {
    for (component, scheme, metric) in [
        ("agent", "http", "runprint_agent_batches_sent_total"),
        ("ingest", "https", "runprint_ingest_append_seconds_bucket"),
        (
            "profiler",
            "https",
            "runprint_profiler_sealed_total{complete=\"true\"}",
        ),
        (
            "commenter",
            "https",
            "runprint_commenter_tasks_total{outcome=\"done\"}",
        ),
        (
            "api",
            "https",
            "runprint_dependency_up{dependency=\"store\"} 1",
        ),
    ] {
        // With the name and the authority that the ServiceMonitor gives Prometheus.
        let host = "runprint-ingest.runprint.svc";
        let scraped = cluster.sh(&format!(
            r"get() {{ kubectl get --namespace runprint --output $@; }}
            get 'jsonpath={{.data.ca\.crt}}' secret/runprint-tls | base64 -d >chart-ca.pem
            for pod in $(get 'jsonpath={{.items[*].status.podIP}}' pods --selector app.kubernetes.io/component={component}); do
                curl --silent --show-error --cacert chart-ca.pem --resolve {host}:9464:$pod {scheme}://{host}:9464/metrics
            done"
        ));
        assert!(
            scraped.contains(metric),
            "{component} lacks {metric}:\n{scraped}"
        );
    }
}

/// What is left must pass the strictest of Kubernetes' own standards for pods.
fn remove_agents(cluster: &Cluster) {
    cluster.sh(
        "helm upgrade runprint charts/runprint --namespace runprint --reuse-values --set agent.enabled=false",
    );
    cluster.expect_no_agent();
    cluster.sh(
        "kubectl label --warnings-as-errors --overwrite namespace runprint pod-security.kubernetes.io/enforce=restricted",
    );
}

fn agents_alone(release: &Release) {
    let cluster = release.cluster;
    cluster.sh(&format!(
        "kubectl taint node node1 {TAINT}:NoSchedule; kubectl taint node node1 other:PreferNoSchedule"
    ));
    let mut workflow = Workflow::start(cluster);
    let job = Job::new().run("Fetch", "curl -sf https://a.test/");
    let runner = workflow.start_job("early", &ScaleSet::default(), job);
    eventually("the scheduler to turn the runner away", || {
        let pod = cluster.sh(&format!(
            "kubectl get --namespace {NAMESPACE} pod/{runner} --output json"
        ));
        pod.contains("untolerated taint").then_some(())
    });

    cluster.sh("kubectl create namespace runprint-agents
        kubectl create secret --namespace runprint-agents generic ca --from-file ca.crt");
    let commands = guide::blocks("deployment.md", "Runners in another cluster").concat();
    let ours = json!({ "agent": { "ca": { "existingSecret": "ca" } } });
    let commands = commands
        .replace("https://ingest.example.org", INGEST_URL)
        .replace("kubectl create namespace runprint-agents", "");
    let mut on_new_node = ours.clone();
    on_new_node["agent"]["startupTaint"] = json!({ "enabled": true });
    cluster.follow(&commands, &on_new_node);
    let with_taint = guide::blocks("guides/kubernetes.md", "New nodes").remove(0);
    let with_taint = with_taint.replace("--namespace runprint ", "--namespace runprint-agents ");
    cluster.follow(&with_taint, &ours);

    let outcome = workflow.finish(release);
    let profile = &outcome.profiles["early"];
    assert_eq!(
        jobs::reached(profile),
        ["Fetch: bash > curl -> TCP a.test=198.51.100.10:443"]
    );
    assert_eq!(profile.gaps(), [""; 0]);
    let taints = "kubectl get node node1 --output 'jsonpath={.spec.taints[*].key}'";
    assert_eq!(cluster.sh(taints), "other");
    say("agents alone, through the Ingress: the taint kept the runner off until its node recorded");

    expect_agent_confined(cluster);
    cluster
        .sh("kubectl taint node node1 other-; helm uninstall --namespace runprint-agents runprint");
    cluster.expect_no_agent();
    cluster.remove_namespace("runprint-agents");
}

fn expect_agent_confined(cluster: &Cluster) {
    let refusal = |binding: &str, change: &str| {
        let token = "kubectl create token runprint-agent --namespace runprint-agents";
        let outcome = cluster.try_sh(&format!("kubectl --token $({token} {binding}) {change}"));
        outcome.expect_err("the policy lets an agent do too much")
    };
    let on_node = "--bound-object-kind Node --bound-object-name node1";
    for change in [
        "label node node1 a=b",
        "taint node node1 other-",
        r#"patch node node1 --patch '{"spec": {"unschedulable": true}}'"#,
    ] {
        let refusal = refusal(on_node, change);
        assert!(refusal.contains("only remove its start-up"), "{refusal}");
    }
    let refusal = refusal("", "label node node1 a=b");
    assert!(refusal.contains("only its own node"), "{refusal}");
}

pub fn run(cluster: &Cluster) {
    let commands = guide::blocks("guides/kubernetes.md", "Production");
    let app = register_app(cluster);
    cluster.sh(&commands[1].repeat(2));
    let (kafka, _postgres) = start_back_ends(cluster);
    cluster.follow(&commands[3].repeat(2), &our_values(cluster, &kafka, app));
    say("installed for production, and `helm test` passed");
    let token = cluster.sh(&commands[4]);
    let release = Release::through(cluster, token, INGEST_URL, "ca.crt");

    cluster.check(|| jobs::default_and_dind(&release));
    cluster.check(|| expect_pages_and_webhooks(cluster));
    cluster.check(|| expect_metrics(cluster));
    cluster.check(|| upgrade::during_a_job(&release));
    remove_agents(cluster);
    cluster.check(|| agents_alone(&release));
    trial::uninstall(cluster);
    cluster.remove_namespace("runprint");
}
