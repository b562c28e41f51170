//! Compiles the probes. They are C because Rust emits no CO-RE field relocations.

use std::{env, path::PathBuf, process::Command};

/// `probes/bpf.h` explains the difference.
const OBJECTS: [(&str, &str); 2] = [
    ("helper_reads.o", "-UDIRECT_READS"),
    ("direct_reads.o", "-DDIRECT_READS"),
];

fn main() -> Result<(), String> {
    println!("cargo::rerun-if-changed=probes");
    println!("cargo::rerun-if-env-changed=CLANG");
    let clang = env::var("CLANG").unwrap_or_else(|_| "clang".to_owned());
    let out_dir = PathBuf::from(env::var_os("OUT_DIR").ok_or("OUT_DIR is not set")?);
    for (object, flag) in OBJECTS {
        let status = Command::new(&clang)
            // v2 is the newest instruction set that 5.10 runs on every architecture.
            .args(["-target", "bpfel", "-mcpu=v2", "-O2", "-g", flag])
            .args(["-Wall", "-Wextra", "-Werror", "-fdebug-compilation-dir=."])
            .args(["-c", "probes/probes.bpf.c", "-o"])
            .arg(out_dir.join(object))
            .status()
            .map_err(|error| {
                format!("cannot run {clang} ({error}): install clang, or set CLANG")
            })?;
        if !status.success() {
            return Err(format!("{clang} could not compile the probes"));
        }
    }
    Ok(())
}
