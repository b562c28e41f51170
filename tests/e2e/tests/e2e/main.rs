//! The product as its users meet it.

mod record;
mod uplink;
mod whole_path;
