//! What people type about an alert.

use std::str::FromStr;

use crate::{time::from_instant, v1::Decision};

const MAX_REASON_CHARS: usize = 2000;

#[derive(Debug, Clone, PartialEq, Eq, derive_more::Display)]
pub struct AlertId(String);

impl AlertId {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for AlertId {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let id = text.trim().to_ascii_lowercase();
        let is_id = id.len() == 16 && id.bytes().all(|it| it.is_ascii_hexdigit());
        is_id
            .then_some(Self(id))
            .ok_or("an alert's id has 16 hex digits")
    }
}

/// One that is made now. The store adds its repository.
pub fn decision(accepted: bool, by: String, reason: &str) -> Result<Decision, &'static str> {
    let reason = reason.trim().replace("\r\n", "\n");
    if !(1..=MAX_REASON_CHARS).contains(&reason.chars().count()) {
        return Err("give a reason of 1 to 2,000 characters");
    }
    Ok(Decision {
        repository: String::new(),
        accepted,
        by,
        reason,
        time: Some(from_instant(jiff::Timestamp::now())),
    })
}
