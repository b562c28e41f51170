//! How values are written to columns and read from them.

use std::time::SystemTime;

use prost::Message;
use sha2::{Digest, Sha256};
use sqlx::{Row, any::AnyRow};
use url::Url;

use crate::error::StoreError;

pub fn now_ms() -> i64 {
    let elapsed = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    i64::try_from(elapsed.as_millis()).unwrap_or(i64::MAX)
}

pub fn narrow(count: usize) -> i64 {
    count.try_into().unwrap_or(i64::MAX)
}

/// A job's text may be too long for an index, or hold a NUL.
pub fn digest(text: &str) -> Vec<u8> {
    Sha256::digest(text)[..16].to_vec()
}

pub fn revision(row: &AnyRow) -> Result<u32, StoreError> {
    Ok(u32::try_from(row.try_get::<i64, _>("revision")?).unwrap_or(u32::MAX))
}

pub fn message<M: Message + Default>(row: &AnyRow, column: &str) -> Result<M, StoreError> {
    Ok(M::decode(row.try_get::<&[u8], _>(column)?)?)
}

/// `None` for a NULL.
pub fn optional<M: Message + Default>(row: &AnyRow, column: &str) -> Result<Option<M>, StoreError> {
    let bytes: Option<&[u8]> = row.try_get(column)?;
    Ok(bytes.map(M::decode).transpose()?)
}

/// The host, with its port unless that is the default, that names a GitHub instance.
/// Empty if the text is no URL.
pub fn github_host(server_url: &str) -> String {
    let url = Url::parse(server_url).ok();
    match url.as_ref().map(|url| (url.host_str(), url.port())) {
        // The longest DNS name. A longer key might not fit an index.
        Some((Some(host), _)) if host.len() > 253 => String::new(),
        Some((Some(host), Some(port))) => format!("{host}:{port}"),
        Some((Some(host), None)) => host.to_owned(),
        _ => String::new(),
    }
}
