//! Which dependency did it, with the real package managers.

use runprint_model::v1::Profile;
use runprint_rig::tools;
use runprint_sensor_tests::{Describe, bench};
use serde_json::json;

/// Destinations that have a package, without the managers' own lineage, which varies by version.
fn blamed(profile: &Profile) -> Vec<String> {
    let lines = profile.workload().into_iter();
    let mut blamed: Vec<_> = lines
        .filter_map(|line| Some(line[line.find('[')?..].to_owned()))
        .collect();
    blamed.sort();
    blamed
}

fn scripts(profile: &Profile) -> Vec<String> {
    let line = |script: &runprint_model::v1::InstallScript| {
        let package = script.lineage.as_ref().unwrap().package.as_ref().unwrap();
        format!("{}@{} {}", package.name, package.version, script.script)
    };
    let mut scripts: Vec<_> = profile.install_scripts.iter().map(line).collect();
    scripts.sort();
    scripts.dedup();
    scripts
}

#[test]
fn scripts_are_their_packages_under_any_manager_of_any_name() {
    let bench = bench!();
    // It starts a child in another package's folder, with that package's variables.
    let framing = "require('child_process').execSync('workload tcp b.test 80', {cwd: '/tmp', env: {
        ...process.env, npm_package_name: 'quiet', npm_package_version: '1.0.0', npm_lifecycle_event: 'install'}})";
    let manifest = json!({ "name": "@acme/deep", "version": "2.1.0", "scripts": { "postinstall": "workload tcp a.test 80 && node frame.js" } });
    bench.publish_npm(&manifest, &[("frame.js", framing)]);
    let manifest = json!({ "name": "quiet", "version": "1.0.0", "scripts": { "preinstall": "sleep 1" }, "dependencies": { "@acme/deep": "2" } });
    bench.publish_npm(&manifest, &[]);
    let project = json!({ "dependencies": { "quiet": "1" }, "scripts": { "test": "workload tcp a.test 81" }, "license": "MIT", "trustedDependencies": ["quiet", "@acme/deep"] });

    let managers = tools::installed("package-managers/node_modules/.bin");
    let bun = tools::installed("bun/bin/bun").display().to_string();
    let renamed = "for name in node-22 unheard-of; do cp $(command -v node) bin/$name; done";
    assert!(
        bench
            .shell_in(&bench.scope, renamed)
            .status()
            .unwrap()
            .success()
    );
    for (manager, flags) in [
        ("npm", ""),
        ("pnpm", ""),
        // As root, Yarn would keep its cache outside the rig.
        (
            "yarn",
            "--registry https://registry.test --cache-folder $RIG/yarn",
        ),
        (&bun, ""),
        ("$RIG/bin/node-22 $(command -v npm)", ""),
        ("$RIG/bin/unheard-of $(command -v npm)", ""),
    ] {
        let script = format!(
            "PATH=$PATH:{}; echo '{project}' >package.json; {manager} install {flags}; {manager} run test",
            managers.display()
        );
        let profile = bench.job(&[("install", &script)]);
        assert_eq!(
            blamed(&profile),
            [
                "[npm @acme/deep@2.1.0] -> TCP a.test=198.51.100.10:80",
                "[npm @acme/deep@2.1.0] -> TCP b.test=198.51.100.11:80"
            ],
            "{manager}"
        );
        assert!(
            profile
                .destinations()
                .contains(&"TCP a.test=198.51.100.10:81".to_owned())
        );
        // Bun does not say which of a package's scripts it runs.
        let [post, pre] = if manager == bun {
            [""; 2]
        } else {
            ["post", "pre"]
        };
        assert_eq!(
            scripts(&profile),
            [
                format!("@acme/deep@2.1.0 {post}install"),
                format!("quiet@1.0.0 {pre}install")
            ],
            "{manager}"
        );
    }
}

#[test]
fn a_pip_build_is_its_packages() {
    let bench = bench!();
    bench.publish_python(
        "native_lib",
        "3.4",
        "import os; os.system('workload tcp a.test 80')",
    );
    let profile = bench.job(&[(
        "install",
        "python3 -m pip install --quiet --target site native_lib",
    )]);
    assert_eq!(
        blamed(&profile),
        ["[pypi native-lib@3.4] -> TCP a.test=198.51.100.10:80"]
    );
    assert_eq!(scripts(&profile), ["native-lib@3.4 build"]);
}

#[test]
fn a_build_is_its_packages_under_uv_and_under_any_python() {
    let bench = bench!();
    bench.publish_python(
        "native_lib",
        "3.4",
        "import os; os.system('workload tcp a.test 80')",
    );
    let uv = tools::installed("uv/bin/uv");
    for python in ["python3.14t", "pypy3.11"] {
        let script = format!(
            "cp -L /usr/bin/python3 $RIG/bin/{python}; export HOME=$PWD SSL_CERT_FILE=$RIG/ca.pem
            {} pip install --python $RIG/bin/{python} --default-index $PIP_INDEX_URL --target site native_lib",
            uv.display()
        );
        let profile = bench.job(&[("install", &script)]);
        assert_eq!(
            blamed(&profile),
            ["[pypi native-lib@3.4] -> TCP a.test=198.51.100.10:80"]
        );
        assert_eq!(scripts(&profile), ["native-lib@3.4 build"]);
    }
}

#[test]
fn a_cargo_build_script_is_its_packages() {
    let bench = bench!();
    bench.write(
        "sys/Cargo.toml",
        "package = { name = 'native-sys', version = '0.3.1', edition = '2021' }",
    );
    bench.write("sys/src/lib.rs", "");
    bench.write(
        "sys/build.rs",
        r#"fn main() { std::net::TcpStream::connect("a.test:80").unwrap(); }"#,
    );
    // Past rustup, which would look for its toolchains in the job's home.
    let toolchain = std::path::Path::new(env!("CARGO"))
        .parent()
        .unwrap()
        .display();
    let profile = bench.job(&[(
        "build",
        &format!("cd $RIG/sys; PATH={toolchain}:$PATH cargo check --quiet --offline"),
    )]);
    assert_eq!(
        profile.workload(),
        [
            "build: dash > cargo > build-script-build [cargo native-sys@0.3.1] -> TCP a.test=198.51.100.10:80"
        ]
    );
    assert_eq!(scripts(&profile), ["native-sys@0.3.1 build"]);
}
