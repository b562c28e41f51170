//! Our messages as protobuf's JSON, with the `.proto` files' names and every field.

use std::sync::LazyLock;

use prost::Message;
use prost_reflect::{DescriptorPool, DynamicMessage, MessageDescriptor, SerializeOptions};
use serde_json::Value;

use crate::DESCRIPTORS;

pub static POOL: LazyLock<DescriptorPool> = LazyLock::new(|| {
    DescriptorPool::decode(DESCRIPTORS).expect("the descriptors come from the compiler")
});

fn descriptor<M>() -> MessageDescriptor {
    let name = std::any::type_name::<M>().rsplit("::").next();
    let name = format!("runprint.v1.{}", name.unwrap_or_default());
    POOL.get_message_by_name(&name).expect("a message of ours")
}

/// Counts are numbers: as strings, `"0" > 0` would be true in jq.
pub fn to_value<M: Message>(message: &M) -> serde_json::Result<Value> {
    let options = SerializeOptions::new()
        .use_proto_field_name(true)
        .skip_default_fields(false)
        .stringify_64_bit_integers(false);
    let message = DynamicMessage::decode(descriptor::<M>(), &*message.encode_to_vec());
    let message = message.map_err(serde::ser::Error::custom)?;
    message.serialize_with_options(serde_json::value::Serializer, &options)
}

/// An unknown field is an error, since a mistyped condition would widen a search.
pub fn from_value<M: Message + Default>(value: Value) -> serde_json::Result<M> {
    let message = DynamicMessage::deserialize(descriptor::<M>(), value)?;
    message.transcode_to().map_err(serde::de::Error::custom)
}
