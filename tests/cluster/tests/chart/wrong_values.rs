use std::fs;

use crate::{AGENT, OWN_CERTIFICATE, PRODUCTION, TRIAL, repository, try_render};

/// A mode, wrong values, and how the sentence about them starts.
#[rustfmt::skip]
const CASES: [(&str, &str, &str); 39] = [
    (TRIAL, "mode=prod", "Set mode to trial, production or agent"),
    (TRIAL, "image.repository=", "Set image.repository to where"),
    (TRIAL, "image.repository=example.org:5000/runprint:1", "Take the version out of"),
    (TRIAL, "image.digest=sha256:0000000000000000000000000000000000000000000000000000000000000000", "Set agent.image.digest too"),
    (TRIAL, "kafka.brokers={k:9092}", "Set mode=production"),
    (TRIAL, "github.appId=1", "Set github.existingSecret to a Secret made from"),
    (TRIAL, "github.existingSecret=g,github.checkRun=true", "Set github.appId"),
    (TRIAL, "github.existingSecret=g,github.clientId=Iv1", "Set publicUrl or ingress.http"),
    (TRIAL, "alerts.webhook.url=https://hooks.test", "Set both alerts.webhook.url"),
    (TRIAL, "otlp.headers.existingSecret=h", "Set otlp.url"),
    (TRIAL, "otlp.url=http://collector.test", "Use https:// in otlp.url"),
    (PRODUCTION, "commenter.enabled=false,otlp.url=https://collector.test", "Empty alerts and otlp"),
    (TRIAL, "tls.enabled=false", "Set tls.enabled=true"),
    (TRIAL, "tls.existingSecret=,tls.caKey=", "Set tls.existingSecret, or leave"),
    (TRIAL, "tls.extraNames={a.test}", "Put the names into"),
    (TRIAL, "tls.clientCa.existingSecret=c", "Set agent.clientCertificate.existingSecret"),
    (TRIAL, "ingress.http.enabled=true", "Set ingress.http.host"),
    (TRIAL, "monitoring.rules.enabled=true", "Set monitoring.serviceMonitor.enabled=true"),
    (TRIAL, "monitoring.rules.disabled={Runprint}", "Take Runprint out of monitoring.rules.disabled"),
    (TRIAL, "monitoring.serviceMonitor.enabled=true,networkPolicy.enabled=true", "Set networkPolicy.monitors"),
    (TRIAL, "settings.github-token=x", "Take github-token out of settings, and set the values of github"),
    (TRIAL, "settings.ignoreJob=x", "Write settings.ignoreJob as its flag is spelt"),
    (TRIAL, "agent.settings.dedicated-host=true", "Take dedicated-host out"),
    (PRODUCTION, "kafka.brokers=null", "missing property 'brokers'"),
    (TRIAL, "mode=production", "Set kafka.brokers"),
    (PRODUCTION, "database.existingSecret=", "Set database.existingSecret"),
    (TRIAL, "mode=production", "Set github.existingSecret to a Secret with the App's key"),
    (PRODUCTION, "kafka.sasl.existingSecret=", "Set both kafka.sasl.username"),
    (PRODUCTION, "kafka.tls=false", "Set kafka.tls=true"),
    (PRODUCTION, "networkPolicy.enabled=true", "Set networkPolicy.clients"),
    (PRODUCTION, "profiler.autoscaling.enabled=true,kafka.partitions=2", "Set profiler.autoscaling.maxReplicas to at most"),
    (PRODUCTION, "api.autoscaling.maxReplicas=1", "Set api.autoscaling.maxReplicas to at least"),
    (PRODUCTION, "api.autoscaling.enabled=true,defaults.resources=null", "Set api.resources.requests.cpu"),
    (AGENT, "agent.ingestUrl=", "Set agent.ingestUrl to the services' ingest"),
    (AGENT, "agentToken.existingSecret=", "Set agentToken.existingSecret"),
    (AGENT, "agent.enabled=false", "Set agent.enabled=true"),
    (AGENT, "ingress.grpc.enabled=true", "Turn off ingress.grpc"),
    (AGENT, "agent.ingestUrl=ingest.test:7410", "Set agent.ingestUrl to a URL"),
    (AGENT, "agent.ingestUrl=http://ingest.test", "Use https:// in agent.ingestUrl"),
];

#[test]
fn each_gets_a_sentence_that_says_what_to_set() {
    let mut said = String::new();
    for (mode, values, sentence) in CASES {
        let errors = try_render(&format!("{mode} {OWN_CERTIFICATE} --set {values}"));
        let errors = errors.expect_err(values);
        assert!(errors.contains(sentence), "{values}:\n{errors}");
        said += &errors;
    }
    let checks = repository().join("charts/runprint/templates/validate.yaml");
    let checks = fs::read_to_string(checks).unwrap();
    let sentences = checks.split('"').filter(|text| text.ends_with('.'));
    for sentence in sentences.filter(|text| !text.contains('%')) {
        assert!(said.contains(sentence), "no case gives: {sentence}");
    }
}

#[test]
fn the_schema_names_a_misspelt_or_mistyped_value() {
    for (values, named) in [
        ("kafka.broker=k:9092", "'broker'"),
        ("ingest.replica=3", "'replica'"),
        (
            "agent.startupTaint.enabled=yes",
            "/agent/startupTaint/enabled",
        ),
        ("database.sslMode=prefer", "'verify-full'"),
        ("settings.profiler.log=debug", "/settings/profiler"),
    ] {
        let errors = try_render(&format!("{PRODUCTION} --set {values}")).expect_err(values);
        assert!(errors.contains(named), "{values}:\n{errors}");
    }
}
