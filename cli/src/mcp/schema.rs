//! A request's JSON Schema, from its `.proto` definition and comments.

use prost_reflect::{FieldDescriptor, FileDescriptor, Kind, MessageDescriptor};
use serde_json::{Map, Value, json};

/// The comment above the definition at `path`, on one line.
pub fn comment(file: &FileDescriptor, path: &[i32]) -> String {
    let places = file.file_descriptor_proto().source_code_info.iter();
    let mut places = places.flat_map(|info| &info.location);
    let comment = places.find(|place| place.path == path);
    let words = comment.map_or("", |place| place.leading_comments());
    words.split_whitespace().collect::<Vec<_>>().join(" ")
}

pub fn object(message: &MessageDescriptor, required: &[&str]) -> Map<String, Value> {
    let fields = message
        .fields()
        .map(|it| (it.name().to_owned(), field(&it)));
    Map::from_iter([
        ("type".to_owned(), json!("object")),
        ("properties".to_owned(), Value::Object(fields.collect())),
        ("required".to_owned(), json!(required)),
        ("additionalProperties".to_owned(), json!(false)),
    ])
}

fn field(field: &FieldDescriptor) -> Value {
    let mut description = vec![comment(&field.parent_file(), field.path())];
    let mut schema = match field.kind() {
        Kind::Message(time) if time.full_name() == "google.protobuf.Timestamp" => {
            description.push("In RFC 3339, such as 2026-08-01T00:00:00Z.".to_owned());
            json!({"type": "string"})
        }
        Kind::Message(message) => {
            description.push(comment(&message.parent_file(), message.path()));
            Value::Object(object(&message, &[]))
        }
        Kind::Enum(words) => {
            let mut names = Vec::new();
            for word in words.values().filter(|word| word.number() != 0) {
                let meaning = comment(&word.parent_file(), word.path());
                description.push(format!("{}: {meaning}", word.name()));
                names.push(word.name().to_owned());
            }
            json!({"type": "string", "enum": names})
        }
        Kind::String | Kind::Bytes => json!({"type": "string"}),
        Kind::Bool => json!({"type": "boolean"}),
        _ => json!({"type": "integer", "minimum": 0}),
    };
    if field.is_list() {
        schema = json!({"type": "array", "items": schema});
    }
    schema["description"] = description.join(" ").trim().into();
    schema
}
