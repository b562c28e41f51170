//! Compiles the jobs' programs, statically so that an emulated guest needs no libraries for them.

use std::{env, path::Path, process::Command};

fn main() {
    compile("workload");
    compile("prober");
}

fn compile(name: &str) {
    println!("cargo::rerun-if-changed={name}.c");
    // Cargo sets this only when a linker is configured, as for a cross build.
    let compiler = env::var("RUSTC_LINKER").unwrap_or_else(|_| "cc".to_owned());
    let output = Command::new(&compiler)
        .args([
            "-static",
            "-O1",
            "-Wall",
            "-Wextra",
            "-Werror",
            "-pthread",
            &format!("{name}.c"),
            "-o",
        ])
        .arg(Path::new(&env::var("OUT_DIR").expect("cargo sets OUT_DIR")).join(name))
        .output()
        .unwrap_or_else(|error| panic!("cannot run {compiler}: {error}"));
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
}
