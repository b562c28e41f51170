//! A token's secret, and the digest that stands for it everywhere else.

use std::str::FromStr;

use sha2::{Digest as _, Sha256};

const MIN_LENGTH: usize = 16;
const MAX_LENGTH: usize = 1024;

#[derive(Debug, thiserror::Error)]
#[error(
    "a token is at least {MIN_LENGTH} and at most {MAX_LENGTH} printable ASCII characters, \
     without spaces"
)]
pub struct InvalidSecret;

/// Only digests are compared, so the time of a comparison says nothing of a secret. A fast
/// hash is enough for secrets that are random.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Digest(pub [u8; 32]);

/// Space around the secret, such as a file's last newline, is no part of it.
impl FromStr for Digest {
    type Err = InvalidSecret;

    fn from_str(text: &str) -> Result<Self, InvalidSecret> {
        let secret = text.trim();
        let is_valid = (MIN_LENGTH..=MAX_LENGTH).contains(&secret.len())
            && secret.bytes().all(|byte| byte.is_ascii_graphic());
        let digest = || Self(Sha256::digest(secret).into());
        is_valid.then(digest).ok_or(InvalidSecret)
    }
}

/// 256 random bits, behind a prefix that a secret scanner can be taught.
pub fn new_secret() -> String {
    let [high, low] = rand::random::<[u128; 2]>();
    format!("runprint_{high:032x}{low:032x}")
}

/// The digest of the secret in an `Authorization` header's value.
pub fn bearer(header: &[u8]) -> Option<Digest> {
    let (scheme, secret) = str::from_utf8(header).ok()?.split_once(' ')?;
    let digest = secret.parse().ok();
    digest.filter(|_| scheme.eq_ignore_ascii_case("bearer"))
}
