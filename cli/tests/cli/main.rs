//! The `runprint` binary, run as a user runs it.

mod garnet;
mod growth;
mod init;
mod review;
mod services;
