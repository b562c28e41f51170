//! Real runners, registries, brokers and databases in a closed network.

pub mod net;
