//! The profile's JSON: Garnet's public shape plus our fields.

mod document;
mod garnet;
mod scalars;
mod traffic;
mod twins;

use document::{Document, SCHEMA_VERSION};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{saved, text, v1::Profile};

/// The JSON Schema of what [`write`] gives.
pub const SCHEMA: &str = include_str!("../../schema/profile.schema.json");
/// The most that [`read`] takes.
pub const MAX_BYTES: usize = 128 << 20;

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error(transparent)]
    Decode(#[from] saved::DecodeError),
    #[error("it is not JSON: {0}")]
    Syntax(serde_json::Error),
    #[error("it holds no profile")]
    Empty,
    #[error("at {place}: {cause}")]
    Invalid { place: String, cause: String },
}

/// The profile as indented JSON that ends in a newline.
pub fn write(profile: &Profile) -> String {
    write_compared(profile, None)
}

/// The same with a `comparison` beside it, which [`read`] passes over.
pub fn write_compared(profile: &Profile, comparison: Option<&Value>) -> String {
    #[derive(Serialize)]
    struct Listing<'a> {
        profile: &'a Document,
        profiles: [&'a Document; 1],
        count: usize,
        #[serde(skip_serializing_if = "Option::is_none")]
        comparison: Option<&'a Value>,
    }
    let document = Document::from(profile);
    let listing = Listing {
        profile: &document,
        profiles: [&document],
        count: 1,
        comparison,
    };
    serde_json::to_string_pretty(&listing).expect("a document has only string keys") + "\n"
}

/// Every profile in a file: ours, Garnet's public ones, or Garnet's raw ones, bare or in
/// their envelope. Several may stand in a list or follow one another.
pub fn read(bytes: &[u8]) -> Result<Vec<Profile>, ReadError> {
    let text = saved::decode(bytes, MAX_BYTES)?;
    let mut profiles = Vec::new();
    for value in serde_json::Deserializer::from_str(&text).into_iter() {
        let mut value: Value = value.map_err(ReadError::Syntax)?;
        drop_nulls(&mut value);
        profiles.extend(read_any(&value, "$")?);
    }
    if profiles.is_empty() {
        return Err(ReadError::Empty);
    }
    Ok(profiles)
}

fn read_any(value: &Value, place: &str) -> Result<Vec<Profile>, ReadError> {
    if let Some(items) = value.as_array() {
        let mut profiles = Vec::new();
        for (index, item) in items.iter().enumerate() {
            profiles.extend(read_any(item, &format!("{place}[{index}]"))?);
        }
        return Ok(profiles);
    }
    if value.get("profile").is_some() || value.get("profiles").is_some() {
        return read_listing(value, place);
    }
    read_one(value, place).map(|profile| vec![profile])
}

fn read_listing(listing: &Value, place: &str) -> Result<Vec<Profile>, ReadError> {
    let selected = listing.get("profile");
    let selected = selected.map(|value| read_one(value, &format!("{place}.profile")));
    let selected = selected.transpose()?;
    let Some(list) = listing.get("profiles") else {
        return Ok(Vec::from_iter(selected));
    };
    let profiles = read_any(list, &format!("{place}.profiles"))?;
    if selected.is_some_and(|selected| !profiles.contains(&selected)) {
        let cause = "it differs from its copy in `profiles`; change both, or remove one";
        return Err(invalid(&format!("{place}.profile"), cause));
    }
    match listing.get("count") {
        Some(count) if typed::<scalars::Count>(count, place).ok() != count_of(&profiles) => {
            let cause = format!("it is {count}, but `profiles` holds {}", profiles.len());
            Err(invalid(&format!("{place}.count"), &cause))
        }
        _ => Ok(profiles),
    }
}

fn count_of(profiles: &[Profile]) -> Option<scalars::Count> {
    profiles.len().try_into().ok().map(scalars::Count)
}

fn read_one(value: &Value, place: &str) -> Result<Profile, ReadError> {
    let has = |key| value.get(key).is_some();
    let version = value.get("schema_version").and_then(Value::as_str);
    let ours = version.filter(|version| version.to_ascii_lowercase().starts_with("runprint"));
    if ours.is_some_and(|version| !version.eq_ignore_ascii_case(SCHEMA_VERSION)) {
        let cause = format!("this release reads only {SCHEMA_VERSION:?}; upgrade it");
        return Err(invalid(&format!("{place}.schema_version"), &cause));
    }
    // Garnet's profiles count as complete, so one with a word on its capture is never theirs.
    if ours.is_some() || has("capture") {
        if !has("associations") {
            return Err(invalid(place, "`associations` is missing"));
        }
        typed::<Document>(value, place).map(Profile::from)
    } else if has("associations") {
        typed::<garnet::Public>(value, place).map(Profile::from)
    } else if has("scenarios") || has("network") {
        typed::<garnet::Raw>(value, place).map(Profile::from)
    } else if let Some(data) = value.get("data") {
        let mut profile = read_one(data, &format!("{place}.data"))?;
        if let Some(id) = value.get("id") {
            profile.id = typed(id, &format!("{place}.id"))?;
        }
        Ok(profile)
    } else {
        let cause = "this is no profile: expected an object with `profile`, `associations`, \
                     `scenarios`, `network` or `data`";
        Err(invalid(place, cause))
    }
}

fn typed<T: DeserializeOwned>(value: &Value, place: &str) -> Result<T, ReadError> {
    serde_path_to_error::deserialize(value).map_err(|error| {
        let place = match error.path().iter().next() {
            Some(_) => format!("{place}.{}", error.path()),
            None => place.to_owned(),
        };
        invalid(&place, &error.inner().to_string())
    })
}

/// The cause may quote the file, which holds a job's text.
fn invalid(place: &str, cause: &str) -> ReadError {
    ReadError::Invalid {
        place: text::visible(place),
        cause: text::visible(&cause.chars().take(300).collect::<String>()),
    }
}

/// Go writes an empty list as `null`, so `null` counts as absent everywhere.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}
