//! A comparison as data, beyond what the comment shows.

use runprint_diff::Aliases;
use runprint_model::{
    confirmation::summarize,
    v1::{InstallScript, Profile, Sensor},
};

use crate::build::*;

fn with_script(mut profile: Profile, package: &str, version: &str) -> Profile {
    let mut source = job("", &[format!("npm dash > a.test +{package}")]);
    let mut lineage = source.associations.remove(0).lineage.unwrap();
    lineage.package.as_mut().unwrap().version = version.into();
    profile.install_scripts.push(InstallScript {
        lineage: Some(lineage),
        script: "postinstall".into(),
    });
    profile
}

#[test]
fn lookups_scripts_claims_and_the_substrate_are_compared_too() {
    let before = [REGISTRY, "curl > known.test", "dig > gone.test lookup"];
    let before = with_script(job("test", &before), "bumped", "1");
    let now = [
        REGISTRY,
        "dig > known.test lookup",
        "dig > secret.evil.test lookup",
        "Build: curl > 198.51.100.9 :8443 !git.example.org",
        "/sshd > registry.example.org substrate",
        "/sshd > tunnel.test substrate",
    ];
    let now = with_script(with_script(job("test", &now), "bumped", "2"), "new", "1");
    let comparison = compared(&now, &before).comparison(&Aliases::default(), summarize);
    let expected = "  sshd
+ └─ → tunnel.test (background)  port 443
  Runner.Worker
  ├─ curl
+ │  ├─ → git.example.org (claimed by the job, unverified)  port 8443 · step: Build
+ │  ├─ → 198.51.100.9  port 8443 · step: Build
- │  └─ → known.test  port 443
  ├─ dig
+ │  ├─ ? secret.evil.test (looked up and never contacted)
- │  └─ ? gone.test (looked up and never contacted)
  └─ npm
     └─ dash
+       └─ $ postinstall (its script ran) · package npm:new@1 · step: Install
";
    assert_eq!(runprint_render::terminal::changes(&comparison), expected);
    let counts = (comparison.added.len(), comparison.added_substrate.len());
    assert_eq!((counts, comparison.unchanged), ((4, 1), 3));
}

#[test]
fn a_kind_that_one_side_did_not_watch_is_neither_new_nor_gone() {
    let watching = |lookup: &str, sensors: &[Sensor]| {
        let mut profile = job("test", &[REGISTRY, lookup]);
        profile.capture.as_mut().unwrap().sensors = sensors.iter().map(|it| *it as i32).collect();
        profile
    };
    let (all, fewer) = (
        &[Sensor::Connections, Sensor::Lookups],
        &[Sensor::Connections],
    );
    let compare = |now, before| {
        let (now, before) = (
            watching("dig > b.test lookup", now),
            watching("dig > a.test lookup", before),
        );
        let found = compared(&now, &before).comparison(&Aliases::default(), summarize);
        let uncompared: Vec<_> = found.uncompared_sensors().collect();
        (
            found.added.len(),
            found.removed.len(),
            uncompared,
            found.conclusive,
        )
    };
    assert_eq!(compare(all, all), (1, 1, vec![], true));
    let older_base = watching("dig > known.test", fewer);
    let newer = compared(&watching("dig > b.test lookup", all), &older_base);
    let found = newer.comparison(&Aliases::default(), summarize);
    assert_eq!(
        (found.added.len(), found.uncompared_sensors),
        (0, vec![Sensor::Lookups as i32])
    );
    let (_, removed, uncompared, conclusive) = compare(fewer, all);
    assert_eq!(
        (removed, uncompared, conclusive),
        (0, vec![Sensor::Lookups], false)
    );
}
