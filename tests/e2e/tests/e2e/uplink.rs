//! The agent reaches ingest from behind a company's proxy, with that company's certificates.

use std::{fs, os::unix::fs::PermissionsExt, process::Command};

use nix::sys::signal::Signal;
use runprint_rig::{
    Rig, eventually,
    pki::Authority,
    rig,
    runner::Job,
    tools::{self, Daemon},
};

const PROXY_PASSWORD: &str = "made-up-proxy-password";
const TOKEN: &str = "made-up-agent-token";

fn start(rig: &Rig, program: impl AsRef<std::ffi::OsStr>, arguments: &str, ready: &str) -> Daemon {
    let mut command = Command::new(program);
    rig.prepare(&mut command).current_dir(rig.path("."));
    command.args(arguments.split_whitespace());
    let log = rig.new_folder("service").join("log");
    let mut daemon = Daemon::spawn(&mut command, &log, Signal::SIGKILL);
    daemon.wait_for_output(ready);
    daemon
}

fn write_token(rig: &Rig, name: &str, token: &str) {
    let file = rig.write(name, token);
    fs::set_permissions(file, fs::Permissions::from_mode(0o600)).unwrap();
}

/// From the agent's own listener.
fn get(path: &str) -> String {
    let mut curl = Command::new("curl");
    curl.env_clear()
        .args(["-s", &format!("http://127.0.0.1:9464{path}")]);
    String::from_utf8(curl.output().unwrap().stdout).unwrap()
}

#[test]
fn batches_wait_until_the_proxy_the_certificates_and_the_token_are_right() {
    let rig = rig!();
    rig.dns
        .host("ingest.test", "198.51.100.5")
        .host("proxy.test", "198.51.100.6");
    let (company, stranger) = (Authority::new("company"), Authority::new("stranger"));
    rig.write("company.pem", company.pem());
    company.issue(&["ingest.test"]).write(&rig.path("ingest"));
    company.issue(&["proxy.test"]).write(&rig.path("proxy"));
    write_token(&rig, "tokens", TOKEN);
    let mut serve = start(
        &rig,
        tools::built("runprint"),
        "serve --agent-token-file tokens --ingest-listen 198.51.100.5:7410 \
         --tls-cert-file ingest.pem --tls-key-file ingest.key --tls-client-ca-file company.pem",
        " ready",
    );
    let settings =
        format!("Port 8888\nLogLevel Info\nConnectPort 7410\nBasicAuth ci {PROXY_PASSWORD}\n");
    rig.write("tinyproxy.conf", settings);
    let proxy = start(
        &rig,
        "tinyproxy",
        "-d -c tinyproxy.conf",
        "Accepting connections",
    );
    let _tls_before_the_proxy = start(
        &rig,
        "socat",
        "-d -d OPENSSL-LISTEN:8443,fork,reuseaddr,cert=proxy.pem,key=proxy.key,verify=0 TCP:127.0.0.1:8888",
        "listening on",
    );
    let start_agent = |proxy: &str| {
        let folder = rig.path("").display().to_string();
        let flags = format!(
            "--proxy {proxy} --token-file {folder}token --ca-file {folder}trusted.pem \
             --client-cert-file {folder}client.pem --client-key-file {folder}client.key \
             --metrics-listen 127.0.0.1:9464 --log-format json"
        );
        let flags: Vec<_> = flags.split_whitespace().collect();
        rig.start_agent("https://ingest.test:7410", &flags)
    };

    rig.write("trusted.pem", stranger.pem());
    stranger.issue(&["rig.test"]).write(&rig.path("client"));
    write_token(&rig, "token", "a-token-that-is-wrong");
    let mut agent = start_agent("http://ci:wrong@proxy.test:8888");
    rig.run(&Job::new().run("Nothing", "true"));
    agent.wait_for_output("the proxy http://proxy.test:8888/ gave no tunnel");
    assert_eq!(
        get("/readyz"),
        "ready\n",
        "it records, whatever the network does"
    );
    agent.stop(Signal::SIGINT);

    let mut agent = start_agent(&format!("http://ci:{PROXY_PASSWORD}@proxy.test:8888"));
    agent.wait_for_output("invalid peer certificate");
    company.issue(&["rig.test"]).write(&rig.path("client"));
    rig.write("trusted.pem", company.pem());
    agent.wait_for_output("Unauthenticated");
    eventually("the agent to be unready", || {
        (get("/readyz") == "failing: token\n").then_some(())
    });
    assert_eq!(get("/healthz"), "ok\n");
    assert!(!serve.output().contains("stored a profile"));

    write_token(&rig, "token", TOKEN);
    serve.wait_for_output("stored a profile");
    eventually("the agent to be ready", || {
        (get("/readyz") == "ready\n").then_some(())
    });
    let metrics = get("/metrics");
    for name in [
        "runprint_agent_batches_sent_total ",
        "runprint_agent_uplink_failures_total{code=\"Unauthenticated\"} ",
        "runprint_credential_reloads_total{outcome=\"ok\"} ",
    ] {
        assert!(metrics.contains(name), "{name}\n{metrics}");
    }
    assert!(proxy.output().contains("CONNECT ingest.test:7410"));
    agent.stop(Signal::SIGINT);
    for line in agent.output().lines() {
        let record: serde_json::Value = serde_json::from_str(line).unwrap();
        assert!(record["level"].is_string() && record["fields"]["message"].is_string());
        assert!(
            !line.contains(PROXY_PASSWORD) && !line.contains(TOKEN),
            "{line}"
        );
    }

    let _agent = start_agent(&format!("https://ci:{PROXY_PASSWORD}@proxy.test:8443"));
    let complete = || serve.output().matches("complete=true").count();
    let before = complete();
    rig.run(&Job::new().run("Nothing", "true"));
    eventually("a profile through the TLS proxy", || {
        (complete() > before).then_some(())
    });
}
