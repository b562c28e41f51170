//! The product as its users meet it.

mod haystacks;
mod record;
mod secrets;
mod uplink;
mod whole_path;
