//! Numbers, ports, addresses, times and enums as the JSON spells them.

use std::marker::PhantomData;

use derive_more::{From, Into};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Timestamp, text::ip_literal, time, v1};

/// A number, given as one or as a string of digits.
fn number<T: std::str::FromStr>(value: &Value, expected: &str) -> Result<T, String> {
    let parsed = match value {
        Value::String(text) if text.trim().is_empty() => "0".parse(),
        Value::String(text) => text.trim().parse(),
        // Spreadsheets and data frames write 2000 as 2000.0.
        other => other.to_string().trim_end_matches(".0").parse(),
    };
    parsed.map_err(|_| format!("{value} is not {expected}"))
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, From, Into, Serialize, Deserialize)]
#[serde(try_from = "Value")]
pub struct Count(pub u32);

impl TryFrom<Value> for Count {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        number(&value, "a whole number from 0 to 4294967295").map(Self)
    }
}

/// One of GitHub's ids: a string, since JavaScript rounds large numbers; empty if unknown.
#[derive(Clone, Copy, Default, From, Into, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "String")]
pub struct Id(pub u64);

impl TryFrom<Value> for Id {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        number(&value, "a numeric id").map(Self)
    }
}

impl From<Id> for String {
    fn from(Id(id): Id) -> Self {
        if id == 0 { Self::new() } else { id.to_string() }
    }
}

/// `443`, `"443"` or `"443 (https)"`.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "String")]
pub struct Port(pub u32);

impl TryFrom<Value> for Port {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let text = value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned);
        let digits = text.trim().split([' ', '(', '/']).next().unwrap_or("");
        let port: Result<u16, _> = digits.trim_end_matches(".0").parse();
        port.map(|port| Self(port.into()))
            .map_err(|_| format!("{value} is not a port from 0 to 65535"))
    }
}

impl From<Port> for String {
    fn from(Port(port): Port) -> Self {
        port.to_string()
    }
}

/// An IP address as it was written, or empty.
#[derive(Default, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Address(pub String);

impl TryFrom<String> for Address {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text.is_empty() || ip_literal(&text).is_some() {
            return Ok(Self(text));
        }
        Err(format!("{text:?} is not an IP address"))
    }
}

/// RFC 3339, or `null`.
#[derive(Clone, Copy, Default, From, Into, Serialize, Deserialize)]
#[serde(try_from = "String", into = "Option<String>")]
pub struct Time(pub Option<Timestamp>);

impl TryFrom<String> for Time {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        // The second is how Go writes a time that was never set.
        if text.is_empty() || text == "0001-01-01T00:00:00Z" {
            return Ok(Self(None));
        }
        text.parse()
            .map(|instant| Self(Some(time::from_instant(instant))))
            .map_err(|_| format!("{text:?} is not a time such as 2026-08-01T00:16:24Z"))
    }
}

impl From<Time> for Option<String> {
    fn from(Time(time): Time) -> Self {
        time.and_then(time::to_instant).map(|time| time.to_string())
    }
}

/// A protobuf enum, spelled in lower case without its prefix. A value from a later release
/// is written as its number; a word from one reads as `unspecified`, which every reader
/// takes the cautious way.
pub trait Spelled: TryFrom<i32> + Into<i32> {
    const PREFIX: &str;

    fn name(&self) -> &'static str;

    fn named(name: &str) -> Option<Self>;

    fn spell(value: i32) -> String {
        match Self::try_from(value) {
            Ok(known) => known.name()[Self::PREFIX.len()..].to_ascii_lowercase(),
            Err(_) => value.to_string(),
        }
    }

    fn value(word: &str) -> i32 {
        Self::named(&format!("{}{}", Self::PREFIX, word.to_ascii_uppercase()))
            .map_or_else(|| word.parse().unwrap_or(0), Into::into)
    }
}

/// The value of the enum `E`, as [`Spelled`] has it.
#[derive(Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Word<E>(String, #[serde(skip)] PhantomData<E>);

impl<E: Spelled> From<i32> for Word<E> {
    fn from(value: i32) -> Self {
        Self(E::spell(value), PhantomData)
    }
}

impl<E: Spelled> From<Word<E>> for i32 {
    fn from(word: Word<E>) -> Self {
        E::value(&word.0)
    }
}

macro_rules! spelled {
    ($($kind:ident $prefix:literal),*) => {$(
        impl Spelled for v1::$kind {
            const PREFIX: &str = $prefix;

            fn name(&self) -> &'static str {
                self.as_str_name()
            }

            fn named(name: &str) -> Option<Self> {
                Self::from_str_name(name)
            }
        }
    )*};
}

spelled!(
    AccessKind "ACCESS_KIND_",
    AccessWay "ACCESS_WAY_",
    GapKind "GAP_KIND_",
    JobResult "JOB_RESULT_",
    NameSource "NAME_SOURCE_",
    Scope "SCOPE_",
    Sensor "SENSOR_",
    StepNameSource "STEP_NAME_SOURCE_"
);
