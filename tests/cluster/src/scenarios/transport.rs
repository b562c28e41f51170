//! Trials on the operator's own certificates and token, and with no TLS, as under a service mesh.

use runprint_net::client::ClientArgs;
use runprint_rig::{pki::Authority, runner::Job};
use runprint_sensor_tests::Describe;
use serde_json::json;

use super::{jobs, trial};
use crate::{
    cluster::{Cluster, say},
    pull_request::Workflow,
    release::{QUERY_HOST, Release},
    runner::ScaleSet,
};

fn expect_a_job_recorded(release: &Release) {
    let mut workflow = Workflow::start(release.cluster);
    let job = Job::new().run("Fetch", "curl -sf https://a.test/");
    workflow.start_job("fetch", &ScaleSet::default(), job);
    let profile = &workflow.finish(release).profiles["fetch"];
    assert_eq!(
        jobs::reached(profile),
        ["Fetch: bash > curl -> TCP a.test=198.51.100.10:443"]
    );
    assert_eq!(profile.gaps(), [""; 0]);
}

fn own_certificates(cluster: &Cluster) {
    let rig = &cluster.rig;
    let (servers, clients) = (Authority::new("Servers"), Authority::new("Clients"));
    let names = ["runprint-ingest.runprint.svc", QUERY_HOST];
    servers.issue(&names).write(&rig.path("own"));
    clients.issue(&["agent"]).write(&rig.path("agent"));
    rig.write("clients.crt", clients.pem());
    let trusting = ClientArgs {
        ca_file: Some(rig.write("servers.crt", servers.pem())),
        ..ClientArgs::default()
    };
    let secrets = "secret() { kubectl create secret --namespace runprint \"$@\"; }
        secret generic own --from-file tls.crt=own.pem --from-file tls.key=own.key --from-file ca.crt=servers.crt
        secret generic clients --from-file ca.crt=clients.crt
        secret tls agent --cert agent.pem --key agent.key
        secret generic token --from-literal token=made-up-token-of-some-length";
    let values = json!({
        "tls": { "existingSecret": "own", "clientCa": { "existingSecret": "clients" } },
        "agent": { "clientCertificate": { "existingSecret": "agent" } },
        "agentToken": { "existingSecret": "token" },
    });
    let token = trial::install_with(cluster, secrets, values);
    let certified = ClientArgs {
        client_cert_file: Some(rig.path("agent.pem")),
        client_key_file: Some(rig.path("agent.key")),
        ..trusting.clone()
    };
    let release = Release::at_service(cluster, token.clone(), "https", certified);
    expect_a_job_recorded(&release);
    assert!(release.answers());
    assert!(!Release::at_service(cluster, token, "https", trusting).answers());
    say("the operator's certificates and token work, and a client with no certificate is refused");
    trial::remove(cluster);
}

fn without_tls(cluster: &Cluster) {
    let token = trial::install_with(cluster, "", json!({ "tls": { "enabled": false } }));
    let release = Release::at_service(cluster, token, "http", ClientArgs::default());
    expect_a_job_recorded(&release);
    say("a job was recorded with TLS off");
    trial::remove(cluster);
}

pub fn run(cluster: &Cluster) {
    own_certificates(cluster);
    without_tls(cluster);
}
