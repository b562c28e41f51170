//! The tests that are ignored need built packages, and `make test-install` runs them.

mod compose;
mod docs;
mod enrol;
mod github;
mod host;
mod installing;
mod support;
mod tarball;
