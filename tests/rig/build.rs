//! Compiles the workload, statically so that an emulated guest needs no libraries for it.

use std::{env, path::Path, process::Command};

fn main() {
    println!("cargo::rerun-if-changed=workload.c");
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
            "workload.c",
            "-o",
        ])
        .arg(Path::new(&env::var("OUT_DIR").expect("cargo sets OUT_DIR")).join("workload"))
        .output()
        .unwrap_or_else(|error| panic!("cannot run {compiler}: {error}"));
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
}
