//! The address of the report pages, or of a repository.

use std::str::FromStr;

use url::Url;

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error(
    "expected a URL such as https://runprint.example.org: at most 300 characters, \
     with no user, query, fragment or punctuation other than -._~%+"
)]
pub struct InvalidUrl;

/// An HTTP(S) URL to which paths are appended, safe in an attribute and in a Markdown link.
#[derive(Debug, Clone, PartialEq, Eq, derive_more::Display)]
#[display("{text}")]
pub struct BaseUrl {
    text: String,
    host: String,
}

impl BaseUrl {
    pub fn host(&self) -> &str {
        &self.host
    }
}

impl FromStr for BaseUrl {
    type Err = InvalidUrl;

    fn from_str(text: &str) -> Result<Self, InvalidUrl> {
        let url = Url::parse(text).map_err(|_| InvalidUrl)?;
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
            return Err(InvalidUrl);
        }
        Ok(Self {
            text: url.as_str().trim_end_matches('/').to_owned(),
            host: host.to_owned(),
        })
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
