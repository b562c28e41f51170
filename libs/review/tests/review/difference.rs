//! A comparison as data, beyond what the comment shows.

use runprint_model::v1::{InstallScript, Profile};
use runprint_review::{Aliases, compare_profiles, terminal_changes};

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
    let comparison = compare_profiles(&[before], &[now], &Aliases::default());
    let expected = "  sshd
+ └─ → tunnel.test (substrate)  port 443
  Runner.Worker
  ├─ curl
+ │  ├─ → git.example.org (claimed, unverified)  port 8443 · step: Build
+ │  ├─ → 198.51.100.9  port 8443 · step: Build
- │  └─ → known.test  port 443
  ├─ dig
+ │  ├─ ? secret.evil.test (looked up, never contacted)
- │  └─ ? gone.test (looked up, never contacted)
  └─ npm
     └─ dash
+       └─ install script · package npm:new@1 · step: Install
";
    assert_eq!(terminal_changes(&comparison), expected);
    let counts = (comparison.added.len(), comparison.added_substrate.len());
    assert_eq!((counts, comparison.unchanged), ((4, 1), 3));
}
