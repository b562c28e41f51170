//! The `runprint` binary, run as a user runs it.

mod review;
mod services;
