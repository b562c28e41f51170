//! GitHub's published example payloads, which the fake had no hand in.

use std::{env, fs, path::PathBuf};

use runprint_github::{PullRequest, Run, WorkflowJob, webhook};
use serde_json::{Value, from_value};

#[test]
#[ignore = "needs the samples that RUNPRINT_CONFORMANCE_DATA names"]
fn githubs_example_payloads_are_read() {
    let data = env::var("RUNPRINT_CONFORMANCE_DATA").expect("RUNPRINT_CONFORMANCE_DATA");
    let mut read = 0;
    for entry in fs::read_dir(PathBuf::from(data).join("webhooks")).unwrap() {
        let entry = entry.unwrap();
        let name = entry.file_name().into_string().unwrap();
        let (event, body) = (
            name.split('.').next().unwrap(),
            fs::read(entry.path()).unwrap(),
        );
        let trigger = webhook::read(event, &body).expect(&name);
        let mut payload: Value = serde_json::from_slice(&body).unwrap();
        let (object, has_ended) = (payload[event].take(), payload["action"] == "completed");
        let matters = match event {
            "pull_request" => {
                let pull: PullRequest = from_value(object).expect(&name);
                assert_eq!(pull.is_open(), payload["action"] != "closed", "{name}");
                true
            }
            "workflow_run" => {
                let run: Run = from_value(object).expect(&name);
                assert_eq!(
                    run.is_completed() || run.needs_approval(),
                    has_ended,
                    "{name}"
                );
                true
            }
            "workflow_job" => {
                let job: WorkflowJob = from_value(object).expect(&name);
                assert_eq!(job.is_completed(), has_ended, "{name}");
                has_ended
            }
            _ => false,
        };
        assert_eq!(trigger.is_some(), matters, "{name}");
        read += 1;
    }
    assert!(read > 0);
}
