//! Making the GitHub App, and verifying that it can do its work.

mod features;
mod manifest;
mod verify;

pub use self::{
    features::Features,
    manifest::{Setup, SetupError, SetupFlow},
    verify::{Remark, verify},
};
