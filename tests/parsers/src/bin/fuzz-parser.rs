//! Fuzzes the parser that `PARSER` names. See `make fuzz`.
#![no_main]

use std::sync::LazyLock;

use runprint_parser_tests::{CHECKS, Check};

static CHECK: LazyLock<Check> = LazyLock::new(|| {
    let wanted = std::env::var("PARSER").unwrap_or_default();
    let found = CHECKS.into_iter().find(|(name, _)| *name == wanted);
    found.expect("PARSER is dns, tls, http or worker_log").1
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| CHECK(bytes));
