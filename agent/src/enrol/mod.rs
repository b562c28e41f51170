//! What `enrol` leaves on a host, apart from the runners' hooks: settings, and a running service.

mod service;
mod settings;

pub use service::{Service, UNIT};
pub use settings::{DEFAULT_DIRECTORY, Draft, Rehearsal, StoredSettings};
