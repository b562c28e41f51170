use std::{collections::BTreeMap, fs};

use runprint_rig::tools::built;

use crate::{AGENT, OWN_CERTIFICATE, PRODUCTION, TRIAL, render, run};

const EVERYTHING: &str = "--set agent.startupTaint.enabled=true,networkPolicy.enabled=true \
    --set monitoring.serviceMonitor.enabled=true,monitoring.rules.enabled=true \
    --set monitoring.dashboard.enabled=true,ingest.autoscaling.enabled=true \
    --set networkPolicy.clients[0].podSelector.matchLabels.is=client \
    --set networkPolicy.monitors[0].podSelector.matchLabels.is=monitor \
    --set networkPolicy.egress[0].ports[0].port=5432 \
    --set github.clientId=Iv1,github.checkRun=true,github.url=https://github.test,github.ca.existingSecret=a \
    --set tls.clientCa.existingSecret=b,agent.clientCertificate.existingSecret=c,log.filter=debug \
    --set alerts.webhook.url=https://hooks.test,alerts.webhook.existingSecret=e,alerts.slack.existingSecret=f \
    --set otlp.url=https://collector.test,otlp.headers.existingSecret=g \
    --set kafka.clientCertificate.existingSecret=d,github.apiUrl=https://api.test";

/// By `Kind/name`, without the release's name.
fn objects(flags: &str) -> BTreeMap<String, String> {
    let field = |text: &str, start: &str| {
        let found = text.lines().find_map(|line| line.strip_prefix(start));
        found.unwrap_or_default().replace("runprint-", "")
    };
    let rendered = render(flags);
    let documents = rendered
        .split("\n---")
        .filter(|text| text.contains("\nkind: "));
    let named = |text: &str| {
        let name = format!("{}/{}", field(text, "kind: "), field(text, "  name: "));
        (name, text.to_owned())
    };
    documents.map(named).collect()
}

fn names(flags: &str) -> String {
    objects(flags).into_keys().collect::<Vec<_>>().join(" ")
}

#[test]
fn each_mode_has_its_objects() {
    assert_eq!(
        names(AGENT),
        "DaemonSet/agent Pod/test-ingest Role/agent RoleBinding/agent ServiceAccount/agent"
    );
    assert_eq!(
        names(&format!("{TRIAL} --set agent.enabled=false")),
        "Deployment/trial PersistentVolumeClaim/trial Pod/test-ingest Secret/agent-token Secret/tls \
         Service/ingest Service/pages Service/query"
    );
    let own = "--set agent.enabled=false,agentToken.existingSecret=token,commenter.enabled=false";
    assert_eq!(
        names(&format!("{PRODUCTION} {OWN_CERTIFICATE} {own}")),
        "Deployment/api Deployment/ingest Deployment/profiler Ingress/grpc Ingress/http Job/migrate \
         Pod/test-ingest PodDisruptionBudget/api PodDisruptionBudget/ingest PodDisruptionBudget/profiler \
         Service/ingest Service/pages Service/query"
    );
}

#[test]
fn a_pod_has_only_the_secrets_that_it_uses() {
    let objects = objects(&format!(
        "{PRODUCTION} {OWN_CERTIFICATE} --set alerts.slack.existingSecret=our-chat"
    ));
    let holders = |secret: &str| {
        let holding = objects.iter().filter(|(_, text)| text.contains(secret));
        let names: Vec<_> = holding.map(|(name, _)| name.as_str()).collect();
        names.join(" ")
    };
    assert_eq!(
        holders("app-key.pem"),
        "Deployment/api Deployment/commenter Pod/test-github"
    );
    assert_eq!(
        holders("runprint-agent-token"),
        "DaemonSet/agent Deployment/ingest Pod/test-ingest Secret/agent-token"
    );
    assert_eq!(
        holders("tls.key"),
        "Deployment/api Deployment/commenter Deployment/ingest Deployment/profiler"
    );
    assert_eq!(holders("our-chat"), "Deployment/commenter");
    assert_eq!(holders("privileged"), "");
    assert_eq!(holders("hostPID"), "DaemonSet/agent");
    assert_eq!(holders("RUNPRINT_ALLOW_PLAINTEXT"), "DaemonSet/agent");
}

#[test]
fn every_variable_is_a_flag() {
    let help = |program, command| run(built(program).to_str().unwrap(), command).unwrap();
    let help = help("runprint", "serve --help") + &help("runprint-agent", "run --help");
    for mode in [TRIAL, PRODUCTION] {
        let rendered = render(&format!(
            "{mode} {OWN_CERTIFICATE} {EVERYTHING} --set github.existingSecret=g,github.appId=1,publicUrl=https://a.test"
        ));
        let variables: Vec<_> = rendered.split("name: RUNPRINT_").skip(1).collect();
        assert!(variables.len() > 30);
        for variable in variables {
            let name = variable.split([',', '\n']).next().unwrap();
            let is_read = help.contains(&format!("RUNPRINT_{name}]"))
                || help.contains(&format!("RUNPRINT_{name}="));
            assert!(is_read, "no program reads RUNPRINT_{name}");
        }
    }
}

#[test]
fn a_network_policy_admits_nobody_who_is_not_named() {
    let closed = objects(&format!(
        "{TRIAL} {OWN_CERTIFICATE} --set networkPolicy.enabled=true"
    ));
    let policy = &closed["NetworkPolicy/trial"];
    assert_eq!(policy.matches("- from:").count(), 1, "{policy}");
    assert!(policy.contains("component: agent") && policy.contains("port: 7410"));
    assert!(!closed["NetworkPolicy/agent"].contains("ingress:"));

    let open = objects(&format!("{PRODUCTION} {OWN_CERTIFICATE} {EVERYTHING}"));
    let peers =
        |name: &str| ["is: client", "is: monitor"].map(|peer| open[name].matches(peer).count());
    assert_eq!(peers("NetworkPolicy/api"), [2, 1]);
    assert_eq!(peers("NetworkPolicy/profiler"), [0, 1]);
    assert!(open["NetworkPolicy/profiler"].contains("port: 5432"));
    assert!(!open["NetworkPolicy/agent"].contains("Egress"));
}

#[test]
fn a_component_overrides_the_defaults_and_an_autoscaler_owns_its_replicas() {
    let values = "--set defaults.priorityClassName=all,api.priorityClassName=own,api.resources.limits.memory=3Gi \
        --set api.autoscaling.enabled=true,api.securityContext.readOnlyRootFilesystem=false";
    let objects = objects(&format!("{PRODUCTION} {OWN_CERTIFICATE} {values}"));
    let (api, ingest) = (&objects["Deployment/api"], &objects["Deployment/ingest"]);
    for part in [
        r#""own""#,
        "3Gi",
        r#""cpu":"50m""#,
        r#""readOnlyRootFilesystem":false"#,
    ] {
        assert!(api.contains(part), "{part} is not in:\n{api}");
    }
    assert!(
        ingest.contains(r#""all""#) && ingest.contains("replicas: 2") && !ingest.contains("3Gi")
    );
    assert!(!api.contains("replicas:") && objects.contains_key("HorizontalPodAutoscaler/api"));
}

#[test]
fn large_numbers_in_a_file_keep_their_digits() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("values.yaml");
    fs::write(
        &file,
        "github: {appId: 12345678}\nsettings: {token-rate-mib: 20000000}",
    )
    .unwrap();
    let rendered = render(&format!(
        "{PRODUCTION} {OWN_CERTIFICATE} --values {}",
        file.display()
    ));
    assert!(rendered.contains(r#"RUNPRINT_GITHUB_APP_ID, value: "12345678""#));
    assert!(rendered.contains(r"token-rate-mib = 20000000\n"));
}
