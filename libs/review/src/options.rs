//! How a comment is branded, linked, laid out and compared.

use std::{fmt, str::FromStr};

use url::Url;

use crate::Aliases;

#[derive(Debug, Clone)]
pub struct Options {
    /// Fills the comment's two visible mentions of its maker.
    pub brand: String,
    /// Where the report pages are served. Without it there are no permalinks.
    pub public_url: Option<BaseUrl>,
    pub layout: Layout,
    pub aliases: Aliases,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            brand: "Runprint".to_owned(),
            public_url: None,
            layout: Layout::default(),
            aliases: Aliases::default(),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("expected {0}")]
pub struct InvalidOption(&'static str);

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Layout {
    /// Workload and substrate apart, compared with a baseline.
    #[default]
    Contract,
    /// One unfiltered tree per job, with no comparison.
    Lineage,
}

impl FromStr for Layout {
    type Err = InvalidOption;

    fn from_str(text: &str) -> Result<Self, InvalidOption> {
        match text.to_ascii_lowercase().as_str() {
            "contract" => Ok(Self::Contract),
            "lineage" => Ok(Self::Lineage),
            _ => Err(InvalidOption("`contract` or `lineage`")),
        }
    }
}

/// An HTTP(S) URL to which paths are appended, safe in an attribute and in a Markdown link.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BaseUrl {
    text: String,
    host: String,
}

impl BaseUrl {
    pub(crate) fn host(&self) -> &str {
        &self.host
    }
}

impl FromStr for BaseUrl {
    type Err = InvalidOption;

    fn from_str(text: &str) -> Result<Self, InvalidOption> {
        let invalid = InvalidOption(
            "a URL such as https://runprint.example.org: at most 300 characters, \
             with no user, query, fragment or punctuation other than -._~%+",
        );
        let url = Url::parse(text).map_err(|_| invalid.clone())?;
        let plain = |text: &str, more: &[u8]| {
            let allowed = |byte: u8| byte.is_ascii_alphanumeric() || more.contains(&byte);
            text.bytes().all(allowed)
        };
        let host = url.host_str().unwrap_or("");
        let usable = matches!(url.scheme(), "http" | "https")
            && url.as_str().len() <= 300
            && !url.authority().contains('@')
            && url.query().or(url.fragment()).is_none()
            && plain(host, b"-._[:]")
            && plain(url.path(), b"/-._~%+");
        if !usable {
            return Err(invalid);
        }
        Ok(Self {
            text: url.as_str().trim_end_matches('/').to_owned(),
            host: host.to_owned(),
        })
    }
}

impl fmt::Display for BaseUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_base_url_is_normalised_and_cannot_leave_a_link() {
        let url: BaseUrl = "HTTPS://CI.Example.org:8443/runprint/".parse().unwrap();
        assert_eq!(url.to_string(), "https://ci.example.org:8443/runprint");
        assert_eq!(url.host(), "ci.example.org");
        for bad in [
            "ci.example.org",
            "javascript:alert(1)",
            "https://user@example.org",
            "https://example.org/a)b",
            "https://example.org/?a",
            "https://exa\"mple.org",
        ] {
            assert!(bad.parse::<BaseUrl>().is_err(), "{bad}");
        }
    }
}
