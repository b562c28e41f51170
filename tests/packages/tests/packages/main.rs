//! The tests that are ignored need built packages, and `make test-install` runs them.

mod docs;
mod enrol;
mod support;
