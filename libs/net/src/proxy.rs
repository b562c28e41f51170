//! Which proxy, if any, stands between a client and its server.

use std::net::IpAddr;

use anyhow::{Context, ensure};
use http::Uri;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};

/// Whether a host, as a URL spells it, is this one.
pub fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host.eq_ignore_ascii_case("localhost")
        || address.is_ok_and(|address| address.to_canonical().is_loopback())
}

/// Without `setting`, `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY` apply, though not to loopback.
/// No error quotes the proxy's URL, which may hold a password.
pub fn choose(setting: Option<&str>, server: &Uri) -> anyhow::Result<Option<Intercept>> {
    let proxy = match setting {
        Some(url) => {
            let proxy = Matcher::builder().all(url).build().intercept(server);
            Some(proxy.context("--proxy is not a URL such as http://proxy.example.org:3128")?)
        }
        None if server.host().is_some_and(is_loopback) => None,
        None => Matcher::from_env().intercept(server),
    };
    let is_http = |proxy: &Intercept| matches!(proxy.uri().scheme_str(), Some("http" | "https"));
    ensure!(
        proxy.as_ref().is_none_or(is_http),
        "the proxy's URL must start with http:// or https://"
    );
    Ok(proxy)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_proxy_is_shown_without_its_password() {
        let server = Uri::from_static("https://ingest.test");
        let chosen = choose(Some("http://app:hunter%32@proxy.test:3128"), &server);
        let proxy = chosen.unwrap().unwrap();
        assert_eq!(proxy.uri(), "http://proxy.test:3128/");
        assert_eq!(proxy.basic_auth().unwrap(), "Basic YXBwOmh1bnRlcjI=");
        for url in ["socks5://app:hunter2@proxy.test", "ftp://app:hunter2@x", ""] {
            let error = format!("{:#}", choose(Some(url), &server).unwrap_err());
            assert!(
                error.contains("http://") && !error.contains("hunter2"),
                "{error}"
            );
        }
    }
}
