//! Real runners, registries, brokers and databases in a closed network.

pub mod kafka;
pub mod net;
pub mod postgres;
pub mod tools;
