//! The morning after an advisory: who had this package or ran this action, and who cannot be told.

use std::fs;

use runprint_model::v1::{Package, Profile, Sensor, UsedAction};
use serde_json::Value;

use super::{Guest, alerts::reaching, samples, world::World};
use crate::services::maintenance::refuse;

fn package(ecosystem: &str, name: &str, version: &str) -> Package {
    Package {
        ecosystem: ecosystem.into(),
        name: name.into(),
        version: version.into(),
    }
}

/// A job with `chalk` at this version, in which the action at this commit reached the host.
fn job(version: &str, digit: &str, host: &str) -> Profile {
    let (mut profile, action) = (reaching(host), Some(package("action", "acme/tool", "v4")));
    let lineage = profile.associations.last_mut().unwrap().lineage.as_mut();
    lineage.unwrap().package.clone_from(&action);
    profile.actions = vec![UsedAction {
        package: action,
        commit_sha: digit.repeat(40),
    }];
    profile.packages = vec![
        package("npm", "chalk", version),
        package("pypi", "my-lib", "2.0"),
    ];
    let sensors = [Sensor::Processes, Sensor::Connections, Sensor::Inventory];
    profile.capture.as_mut().unwrap().sensors = sensors.map(Into::into).into();
    profile
}

#[tokio::test]
async fn a_search_takes_what_an_advisory_gives() {
    let world = World::new().await;
    let _serve = world.start("serve");
    world.github.install_app("other");
    let [blog, far] = ["acme/blog", "other/far"].map(|name| world.github.repository(name));
    // They end an hour apart, from 15:14 on 21 September 2026.
    world.push(&world.repo, samples::before()).await;
    world.push(&world.repo, job("5.3.0", "a", "api.test")).await;
    world.push(&far, job("5.10.0", "a", "api.test")).await;
    world.push(&blog, job("5.6.1", "b", "evil.test")).await;
    let hosts = "\u{feff}# From the advisory\r\nevil[.]test\r\n\r\nhxxps://other.test/a\r\n";
    fs::write(world.host.folder.path().join("hosts"), hosts).unwrap();

    let search = |arguments: &[&str]| -> Value {
        let output = world
            .host
            .command("search --json")
            .args(arguments)
            .output()
            .unwrap();
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"))
    };
    let found = |arguments: &[&str]| {
        let line = |it: &Value| {
            let (did, text) = (&it["activity"], |it: &Value| {
                it.as_str().unwrap_or("").to_owned()
            });
            let parts = [
                &it["repository"],
                &did["package"]["version"],
                &did["destination"],
            ];
            parts.map(text).join(" ").trim().to_owned()
        };
        let all = search(arguments);
        let mut lines: Vec<_> = all["sightings"]
            .as_array()
            .unwrap()
            .iter()
            .map(line)
            .collect();
        lines.sort();
        lines
    };
    let (shop, blog, far) = ("acme/shop 5.3.0", "acme/blog 5.6.1", "other/far 5.10.0");
    for (asked, expected) in [
        ("chalk@5.6.1", &[blog][..]),
        ("npm:chalk@5.6.1, 5.3.0", &[blog, shop]),
        ("chalk@>= 5.4, < 6", &[blog, far]),
        ("chalk < 5.10.0", &[blog, shop]),
        ("chalk@5.6.2", &[]),
        ("pypi:chalk", &[]),
    ] {
        assert_eq!(found(&["--package", asked]), expected, "{asked}");
    }
    assert_eq!(
        found(&["--package", "chalk", "--repo", "ACME/*"]),
        [blog, shop]
    );
    assert_eq!(found(&["--package", "My_Lib==2.0.0"]).len(), 3);
    let (used, reached) = ("acme/blog v4", "acme/blog v4 evil.test");
    assert_eq!(found(&["--action", "Acme/Tool@bbbbbbb"]), [used, reached]);
    assert_eq!(found(&["--action", "acme/tool@v4"]).len(), 6);
    assert_eq!(found(&["--hosts-file", "hosts"]), [reached]);
    assert_eq!(
        found(&["--first-seen", "2026-09-21T17:00Z"]),
        [used, reached]
    );

    // The first job's agent had no such sensor.
    let spots = search(&["--action", "acme/tool@ccccccc"])["coverage"]["blind_spots"].to_string();
    assert!(spots.contains("KIND_NOT_WATCHED"), "{spots}");
    refuse(&world.host, "search --package chalk@>=", "version");
    refuse(&world.host, "search --action tool", "OWNER/NAME");

    let reader = Guest::with_token(&world.reader_token("bot"));
    for query in [
        "action=acme/tool@bbbbbbb",
        "package=chalk@>5.3,<5.7",
        "hosts=evil[.]test%0Ab.test",
    ] {
        let text = reader.get(&format!("/search?{query}")).await.text();
        assert!(
            text.contains("acme/blog") && !text.contains("other/far"),
            "{text}"
        );
    }
}
