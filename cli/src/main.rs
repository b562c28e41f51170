//! The `runprint` command: flags, configuration and wiring.

fn main() {}
