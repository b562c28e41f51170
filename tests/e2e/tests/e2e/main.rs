//! The product as its users meet it.

mod action;
mod demo;
mod guides;
mod haystacks;
mod incidents;
mod record;
mod secrets;
mod summary;
mod upgrade;
mod uplink;
mod whole_path;
