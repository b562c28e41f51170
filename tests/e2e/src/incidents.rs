//! Harmless stand-ins for the attacks that no pull request shows, through the whole product under
//! default settings.

use runprint_fake_github::FakeGitHub;
use runprint_rig::{Rig, eventually, runner::Job};
use serde_json::{Value, json};

use crate::{Backends, World};

#[derive(Debug)]
pub struct Noticed {
    pub id: &'static str,
    pub title: &'static str,
    /// What Runprint says of it.
    pub said: Vec<String>,
    pub is_caught: bool,
}

fn action(script: &str) -> [(&str, &str); 2] {
    [
        ("action.yml", "runs: {using: node20, main: index.js}"),
        ("index.js", script),
    ]
}

/// `$RIG/cache` stands for what a cache brings back.
fn job(action_script: &str, version: &str) -> Job {
    let install = format!("echo {{}} >package.json; npm install tiny-color@{version}");
    Job::new()
        .uses(
            "Changed files",
            "acme/changed-files@v45.0.7",
            &action(action_script),
        )
        .run("Install", &install)
        .run("Build", "sh $RIG/cache")
}

/// It moves this thread into a rig's namespaces.
pub fn try_out() -> [Noticed; 3] {
    let world = World::start(Rig::start(), Backends::Embedded, FakeGitHub::new(), "");
    world.rig.dns.host("collector.test", "198.51.100.66");
    for version in ["2.0.0", "2.0.1"] {
        world
            .rig
            .publish_npm(&json!({ "name": "tiny-color", "version": version }), &[]);
    }
    let query = |arguments: &str| -> Value {
        world
            .on_store(&format!("{arguments} --json"))
            .parse()
            .expect("JSON")
    };
    let texts = |list: &Value, text: &dyn Fn(&Value) -> String| -> Vec<String> {
        list.as_array().into_iter().flatten().map(text).collect()
    };
    let string = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let (mut judged, mut known) = (0, Vec::new());
    // Returns the alerts that are new.
    let mut run = |event, git_ref, job| {
        world.run_as(
            &world.pull.repository().start_run_on(event, git_ref, "CI"),
            job,
        );
        judged += 1;
        let found = eventually("the job's comparison", || {
            let found = query("alerts");
            let count = |name: &str| found[name].as_u64().unwrap_or(0);
            (count("compared_jobs") + count("learning_jobs") == judged).then_some(found)
        });
        let mut said = texts(&found["alerts"], &|it| string(&it["summary"]));
        said.retain(|it| !known.contains(it));
        known.extend(said.clone());
        said
    };
    let jobs_with = |what: &str| {
        let found = query(&format!("search {what}"));
        texts(&found["sightings"], &|it| {
            format!(
                "{} in {} job",
                string(&it["repository"]),
                it["profile_count"]
            )
        })
    };
    world.rig.write("cache", ":");
    run("push", "main", job("", "2.0.0"));

    let moved = run("schedule", "main", job("// other code", "2.0.0"));
    let [old, new] = ["", "// other code"].map(|it| Job::commit_of(&action(it)));
    let due = format!("action:acme/changed-files@v45.0.7 moved to commit {new} from {old}");
    let used = jobs_with(&format!("--action acme/changed-files@{new}"));

    world.rig.write("cache", "curl -s https://collector.test/");
    let poisoned = run("release", "refs/tags/v1.0.0", job("", "2.0.0"));
    world.rig.write("cache", ":");

    let quiet = run("push", "main", job("", "2.0.1"));
    let had = jobs_with("--package tiny-color@>2.0.0,<2.1");
    let one = ["acme/shop in 1 job"];
    [
        Noticed {
            id: "B11",
            title: "An action's tag points to other code",
            is_caught: moved == [due] && used == one,
            said: moved,
        },
        Noticed {
            id: "B12",
            title: "A release reaches a new host after a poisoned cache",
            is_caught: poisoned == ["curl reached collector[.]test"],
            said: poisoned,
        },
        Noticed {
            id: "B13",
            title: "A package is installed and does nothing",
            is_caught: quiet.is_empty() && had == one,
            said: [
                quiet,
                had.iter()
                    .map(|it| format!("a search finds {it}"))
                    .collect(),
            ]
            .concat(),
        },
    ]
}
