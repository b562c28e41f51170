//! Page and resume tokens. A token holds only a place, and grants nothing: what the reader
//! may see is decided anew for each request.

use std::{fmt::Display, str::FromStr};

use prost::Message;
use sha2::{Digest, Sha256};
use tonic::Status;

use super::request::invalid;

const DEFAULT_PAGE_SIZE: u32 = 50;
const MAX_PAGE_SIZE: u32 = 1000;

pub fn page_size(asked: u32) -> u32 {
    match asked {
        0 => DEFAULT_PAGE_SIZE,
        size => size.min(MAX_PAGE_SIZE),
    }
}

/// Makes and reads the tokens of one question, so that a damaged one, or one of another
/// question, is refused and does not skip results.
pub struct Tokens(Sha256);

impl Tokens {
    /// `question` is the request without its token and page size.
    pub fn of(method: &str, question: &impl Message) -> Self {
        Self(Sha256::new_with_prefix(method).chain_update(question.encode_to_vec()))
    }

    fn check(&self, place: &str) -> String {
        hex::encode(&self.0.clone().chain_update(place).finalize()[..6])
    }

    /// Empty for no place.
    pub fn write(&self, place: Option<impl Display>) -> String {
        let place = place.map(|place| place.to_string());
        let token = place.map(|place| format!("{}.{place}", self.check(&place)));
        token.unwrap_or_default()
    }

    pub fn read<T: FromStr>(&self, field: &str, token: &str) -> Result<Option<T>, Status> {
        if token.is_empty() {
            return Ok(None);
        }
        let parts = token.split_once('.');
        let sound = parts.filter(|(check, place)| *check == self.check(place));
        let place = sound.and_then(|(_, place)| place.parse().ok());
        let refuse = || invalid(field, "it is damaged, or was given for another request");
        place.map(Some).ok_or_else(refuse)
    }
}
