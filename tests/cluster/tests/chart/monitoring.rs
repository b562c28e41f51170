use std::{collections::BTreeSet, fs};

use serde_json::{Value, json};

use crate::{OWN_CERTIFICATE, TRIAL, render, repository, run};

fn read(path: &str) -> String {
    fs::read_to_string(repository().join(path)).unwrap()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_')
}

#[test]
fn the_alerts_fire_when_they_should() {
    run("promtool", "check rules files/alerts.yaml").unwrap();
    let tests = "tests/cluster/tests/chart/alerts.test.yaml";
    if let Err(report) = run("promtool", &format!("test rules ../../{tests}")) {
        panic!("{report}");
    }
    let tests = read(tests);
    for rest in read("charts/runprint/files/alerts.yaml")
        .split("alert: ")
        .skip(1)
    {
        let name = rest.lines().next().unwrap();
        assert!(
            tests.contains(&format!("alertname=\"{name}\"")),
            "{name} has no test"
        );
    }
}

#[test]
fn the_rendered_rules_are_for_this_release() {
    let rendered = render(&format!(
        "{TRIAL} {OWN_CERTIFICATE} --show-only templates/monitoring.yaml --set monitoring.rules.enabled=true \
         --set monitoring.serviceMonitor.enabled=true,monitoring.rules.disabled={{RunprintProfilerLags}}"
    ));
    let (_, rule) = rendered.split_once("kind: PrometheusRule").unwrap();
    let (_, rules) = rule.split_once("\nspec:\n").unwrap();
    assert!(
        rules.contains(r#"up{job="runprint", namespace="ci"}"#),
        "{rules}"
    );
    assert!(!rules.contains("RunprintProfilerLags"));
    check_rules(rules);
}

fn check_rules(rules: &str) {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("rules.yaml");
    fs::write(&file, rules).unwrap();
    run("promtool", &format!("check rules {}", file.display())).unwrap();
}

#[test]
fn the_dashboards_queries_parse() {
    let dashboard: Value =
        serde_json::from_str(&read("charts/runprint/files/dashboard.json")).unwrap();
    let panels = dashboard["panels"].as_array().unwrap().iter();
    let targets = panels
        .filter_map(|panel| panel["targets"].as_array())
        .flatten();
    let as_rule = |(number, target): (usize, &Value)| {
        let query = target["expr"]
            .as_str()
            .unwrap()
            .replace("$__rate_interval", "5m");
        json!({ "record": format!("query{number}"), "expr": query })
    };
    let rules: Vec<_> = targets.enumerate().map(as_rule).collect();
    assert!(rules.len() > 10);
    check_rules(&json!({ "groups": [{ "name": "dashboard", "rules": rules }] }).to_string());
}

/// Another test keeps that page's table equal to the metrics in the source.
#[test]
fn every_metric_and_gap_that_they_name_exists() {
    let (table, gaps) = (read("docs/metrics.md"), read("proto/runprint/v1/job.proto"));
    let known: BTreeSet<_> = words(&table).collect();
    let used =
        read("charts/runprint/files/alerts.yaml") + &read("charts/runprint/files/dashboard.json");
    for metric in words(&used).filter_map(|word| word.strip_prefix("runprint_")) {
        let metric = metric.trim_end_matches("_bucket");
        assert!(
            known.contains(metric),
            "there is no metric runprint_{metric}"
        );
    }
    for rest in used.split("GAP_KIND_(").skip(1) {
        for kind in rest.split(')').next().unwrap().split('|') {
            assert!(gaps.contains(&format!("GAP_KIND_{kind} =")), "{kind}");
        }
    }
}
