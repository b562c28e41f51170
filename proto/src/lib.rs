//! The `runprint.v1` protobuf package: the contract between agents, services and clients.

#[allow(
    clippy::all,
    clippy::pedantic,
    clippy::allow_attributes_without_reason,
    reason = "generated code"
)]
pub mod v1 {
    tonic::include_proto!("runprint.v1");
}

pub use prost_types::Timestamp;

/// The package as an encoded `FileDescriptorSet`, with its imports and comments.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));
