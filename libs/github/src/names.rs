//! Where GitHub is, and what a repository is called there.

use std::{fmt, str::FromStr};

use url::{Position, Url};

use crate::error::ConfigError;

/// The web site and the API of one GitHub.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Endpoints {
    web: Url,
    api: Url,
}

impl Endpoints {
    /// Either address follows from the other. With neither, it is github.com.
    pub fn new(web: Option<&str>, api: Option<&str>) -> Result<Self, ConfigError> {
        let api = api.map(parse).transpose()?;
        let web = match (web, &api) {
            (Some(web), _) => parse(web)?,
            (None, None) => parse("https://github.com")?,
            (None, Some(api)) => {
                let host = authority(api);
                let site = host.strip_prefix("api.").filter(|_| api.path() == "/");
                parse(&format!("{}://{}", api.scheme(), site.unwrap_or(host)))?
            }
        };
        let (scheme, host) = (web.scheme(), authority(&web));
        let api = match api {
            Some(api) => api,
            None if host == "github.com" || host.ends_with(".ghe.com") => {
                parse(&format!("{scheme}://api.{host}"))?
            }
            None => parse(&format!("{scheme}://{host}/api/v3"))?,
        };
        Ok(Self { web, api })
    }

    /// Such as `https://github.com`, with no slash at the end.
    pub fn web_url(&self) -> &str {
        self.web.as_str().trim_end_matches('/')
    }

    pub fn api_url(&self) -> &Url {
        &self.api
    }

    /// The host that, with a numeric id, names a repository. It has a port only if that
    /// is not the default.
    pub fn host(&self) -> &str {
        authority(&self.web)
    }

    /// Each segment is escaped, so that none can reach another resource.
    pub(crate) fn url<'a>(&self, segments: impl IntoIterator<Item = &'a str>) -> Url {
        let mut url = self.api.clone();
        let mut path = url.path_segments_mut().expect("an HTTP URL has a path");
        path.pop_if_empty().extend(segments);
        drop(path);
        url
    }
}

fn authority(url: &Url) -> &str {
    &url[Position::BeforeHost..Position::AfterPort]
}

fn parse(text: &str) -> Result<Url, ConfigError> {
    match Url::parse(text) {
        Ok(url) if !url.username().is_empty() || url.password().is_some() => Err(ConfigError(
            "GitHub's URL must not hold credentials".to_owned(),
        )),
        Ok(url)
            if matches!(url.scheme(), "http" | "https")
                && url[Position::AfterPath..].is_empty() =>
        {
            Ok(url)
        }
        _ => Err(ConfigError(format!(
            "{text:?} is not a URL such as https://github.example.org"
        ))),
    }
}

/// `owner/name`.
#[derive(
    Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize, serde::Deserialize,
)]
#[serde(try_from = "String")]
pub struct RepoName(String);

impl RepoName {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn owner(&self) -> &str {
        self.0.split('/').next().unwrap_or_default()
    }
}

impl FromStr for RepoName {
    type Err = ConfigError;

    fn from_str(text: &str) -> Result<Self, ConfigError> {
        let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
        let valid = |part: &str| {
            !matches!(part, "" | "." | "..") && part.len() <= 100 && part.bytes().all(allowed)
        };
        match text.split_once('/') {
            Some((owner, name)) if valid(owner) && valid(name) => Ok(Self(text.to_owned())),
            _ => {
                let shown: String = text.chars().take(80).collect();
                Err(ConfigError(format!(
                    "{shown:?} is not a repository's name (OWNER/NAME)"
                )))
            }
        }
    }
}

impl TryFrom<String> for RepoName {
    type Error = ConfigError;

    fn try_from(text: String) -> Result<Self, ConfigError> {
        text.parse()
    }
}

impl fmt::Display for RepoName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn either_address_follows_from_the_other() {
        for (web, api) in [
            ("https://github.com", "https://api.github.com"),
            ("https://acme.ghe.com", "https://api.acme.ghe.com"),
            ("https://git.test:8443", "https://git.test:8443/api/v3"),
            ("https://api.git.test", "https://api.git.test/api/v3"),
        ] {
            let both = Endpoints::new(Some(web), Some(api)).unwrap();
            assert_eq!(Endpoints::new(Some(web), None).unwrap(), both);
            assert_eq!(Endpoints::new(None, Some(api)).unwrap(), both);
            assert_eq!(both.url(["user"]).as_str(), format!("{api}/user"));
        }
        assert_eq!(Endpoints::new(None, None).unwrap().host(), "github.com");
        let host = Endpoints::new(Some("https://GitHub.com:443/"), None).unwrap();
        assert_eq!(host.host(), "github.com");
    }

    #[test]
    fn what_is_no_plain_url_is_refused() {
        for text in ["git.test", "ftp://git.test", "https://git.test?a", ""] {
            assert!(Endpoints::new(Some(text), None).is_err(), "{text}");
        }
        let error = Endpoints::new(Some("https://me:hunter2@git.test"), None).unwrap_err();
        assert!(!error.to_string().contains("hunter2"));
    }

    #[test]
    fn a_name_cannot_lead_to_another_path() {
        assert!("acme/shop.js".parse::<RepoName>().is_ok());
        for text in [
            "acme", "acme/..", "../user", "a/b/c", "a/b?c", "a/", "a/%2e",
        ] {
            assert!(text.parse::<RepoName>().is_err(), "{text}");
        }
    }
}
