//! Cookies, and the sessions that one of them names.

use std::time::Duration;

use axum::http::{HeaderMap, HeaderValue, header};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use runprint_store::{StoreError, pages::Session};
use sha2::{Digest, Sha256};

use super::Site;

pub struct Cookie {
    name: &'static str,
    life: Duration,
}

pub const SESSION: Cookie = Cookie {
    name: "runprint-session",
    life: Duration::from_hours(7 * 24),
};

/// Ties a return from GitHub to the browser that set out.
pub const SIGN_IN: Cookie = Cookie {
    name: "runprint-sign-in",
    life: Duration::from_mins(10),
};

impl Cookie {
    /// A browser takes a cookie with this prefix from no other host, not even a sibling.
    fn name(&self, site: &Site) -> String {
        let prefix = if site.is_secure() { "__Host-" } else { "" };
        format!("{prefix}{}", self.name)
    }

    pub fn read<'a>(&self, site: &Site, headers: &'a HeaderMap) -> Option<&'a str> {
        let name = self.name(site);
        let lines = headers.get_all(header::COOKIE).iter();
        // Another site's cookie on the same line may be any bytes.
        let mut pairs = lines.flat_map(|line| line.as_bytes().split(|byte| *byte == b';'));
        pairs.find_map(|pair| {
            let (key, value) = str::from_utf8(pair).ok()?.trim().split_once('=')?;
            (key == name).then_some(value)
        })
    }

    /// `value` is made of [`encode`]d parts and dots.
    pub fn set(&self, site: &Site, value: &str) -> HeaderValue {
        self.header(site, value, self.life)
    }

    pub fn clear(&self, site: &Site) -> HeaderValue {
        self.header(site, "", Duration::ZERO)
    }

    fn header(&self, site: &Site, value: &str, life: Duration) -> HeaderValue {
        let (name, age) = (self.name(site), life.as_secs());
        let secure = if site.is_secure() { "; Secure" } else { "" };
        // Lax and not Strict, since a reviewer arrives by a link on GitHub.
        let cookie =
            format!("{name}={value}; Path=/; Max-Age={age}; HttpOnly; SameSite=Lax{secure}");
        cookie.try_into().expect("a cookie is ASCII")
    }
}

pub fn encode(bytes: impl AsRef<[u8]>) -> String {
    URL_SAFE_NO_PAD.encode(bytes)
}

pub fn decode(text: &str) -> Option<String> {
    String::from_utf8(URL_SAFE_NO_PAD.decode(text).ok()?).ok()
}

pub fn new_secret() -> String {
    encode(rand::random::<[u8; 32]>())
}

/// Ends the browser's session, if it has one, and returns the cookie of a new one.
pub async fn begin(
    site: &Site,
    headers: &HeaderMap,
    session: &Session,
) -> Result<HeaderValue, StoreError> {
    end(site, headers).await?;
    let secret = new_secret();
    let life_ms = SESSION.life.as_secs().cast_signed() * 1000;
    let digest = Sha256::digest(&secret);
    site.store().put_session(&digest, session, life_ms).await?;
    Ok(SESSION.set(site, &secret))
}

pub async fn find(site: &Site, headers: &HeaderMap) -> Result<Option<Session>, StoreError> {
    match SESSION.read(site, headers) {
        Some(secret) => site.store().session(&Sha256::digest(secret)).await,
        None => Ok(None),
    }
}

pub async fn end(site: &Site, headers: &HeaderMap) -> Result<(), StoreError> {
    match SESSION.read(site, headers) {
        Some(secret) => site.store().end_session(&Sha256::digest(secret)).await,
        None => Ok(()),
    }
}
