//! The actions that a job used and the packages that it installed, with the real runner and managers.

use std::path::Path;

use runprint_model::{actor::package_label, v1::Profile};
use runprint_rig::{runner::Job, tools};
use runprint_sensor_tests::{Describe, bench};
use serde_json::json;

fn packages(profile: &Profile) -> Vec<String> {
    profile.packages.iter().map(package_label).collect()
}

#[test]
fn each_action_is_listed_with_its_commit_and_owns_what_it_does() {
    let bench = bench!();
    let script = |port| format!("require('child_process').execSync('workload tcp a.test {port}')");
    let (old, new, nested) = (script(81), script(82), script(83));
    let node = |script| {
        [
            ("action.yml", "runs: {using: node20, main: i.js}"),
            ("i.js", script),
        ]
    };
    let [old, new, nested] = [&*old, &new, &nested].map(node);
    let outer = [(
        "action.yml",
        "runs: {using: composite, steps: [{uses: acme/inner@release/v3}, {run: workload tcp a.test 84, shell: sh}]}",
    )];
    let job = Job::new()
        .uses("Old", "acme/tool@v1", &old)
        .uses("New", "acme/tool@v2.0.1", &new)
        .uses("Outer", "acme/outer@main", &outer)
        .offering("acme/inner@release/v3", &nested)
        .run("Own", "workload tcp a.test 85");
    let profile = bench.real_job(&job);

    let used = profile.actions.iter();
    let used = used.map(|it| {
        (
            package_label(it.package.as_ref().unwrap()),
            it.commit_sha.clone(),
        )
    });
    let expected = [
        ("acme/inner@release/v3", &nested[..]),
        ("acme/outer@main", &outer),
        ("acme/tool@v1", &old),
        ("acme/tool@v2.0.1", &new),
    ];
    let expected = expected.map(|(name, files)| (format!("action:{name}"), Job::commit_of(files)));
    assert_eq!(used.collect::<Vec<_>>(), expected);

    let mut owners: Vec<_> = (profile.associations.iter())
        .filter(|it| it.remote_address == "198.51.100.10")
        .map(|it| {
            let package = it.lineage.as_ref().unwrap().package.as_ref();
            format!(
                "{:?} {}",
                it.remote_ports,
                package.map(package_label).unwrap_or_default()
            )
        })
        .collect();
    owners.sort();
    assert_eq!(
        owners,
        [
            "[81] action:acme/tool@v1",
            "[82] action:acme/tool@v2.0.1",
            "[83] action:acme/inner@release/v3",
            "[84] action:acme/outer@main",
            "[85] "
        ]
    );
    assert_eq!(profile.gaps(), [""; 0]);
}

#[test]
fn npm_packages_with_no_script_are_listed_under_any_manager_cold_or_cached() {
    let bench = bench!();
    bench.publish_npm(
        &json!({ "name": "@acme/deep", "version": "2.1.0-rc.1" }),
        &[],
    );
    let manifest = json!({ "name": "quiet", "version": "1.0.3", "dependencies": { "@acme/deep": "2.1.0-rc.1" } });
    bench.publish_npm(&manifest, &[("lib/package.json", "{}")]);
    let project = json!({ "dependencies": { "quiet": "1" }, "license": "MIT" });
    let managers = tools::installed("package-managers/node_modules/.bin");
    let bun = tools::installed("bun/bin/bun");
    for install in [
        "npm install",
        "pnpm install",
        "yarn install --registry https://registry.test --cache-folder $RIG/yarn",
        &format!("{} install", bun.display()),
    ] {
        let path = managers.display();
        let script = format!("PATH=$PATH:{path}; echo '{project}' >package.json; {install}");
        for cache in ["cold", "warm"] {
            assert_eq!(
                packages(&bench.job(&[("install", &script)])),
                ["npm:@acme/deep@2.1.0-rc.1", "npm:quiet@1.0.3"],
                "{install}, {cache}"
            );
        }
    }
}

#[test]
fn python_packages_and_crates_are_listed_cold_or_cached() {
    let bench = bench!();
    bench.publish_python("plain_lib", "3.4", "");
    bench.dns.host("crates.test", "198.51.100.22");
    bench.publish_crate("crates.test", "plain-2d", "0.3.1", "fn main() {}");
    let uv = format!(
        "SSL_CERT_FILE=$RIG/ca.pem {} pip install --cache-dir $RIG/uv --python python3 \
         --default-index $PIP_INDEX_URL --target site plain_lib",
        tools::installed("uv/bin/uv").display()
    );
    let cargo = format!(
        "export PATH={}:$PATH CARGO_REGISTRIES_RIG_INDEX=sparse+https://crates.test/cargo/
        export CARGO_HOME=$RIG/cargo CARGO_HTTP_CAINFO=$RIG/ca.pem
        cargo init --vcs none --name app; cargo add --registry rig plain-2d; cargo check",
        Path::new(env!("CARGO")).with_file_name("").display()
    );
    for (script, expected) in [
        (
            "python3 -m pip install --target site plain_lib",
            "pypi:plain-lib@3.4",
        ),
        (&uv, "pypi:plain-lib@3.4"),
        (&cargo, "cargo:plain-2d@0.3.1"),
    ] {
        for cache in ["cold", "warm"] {
            let profile = bench.job(&[("install", script)]);
            assert_eq!(packages(&profile), [expected], "{script}, {cache}");
        }
    }
}
