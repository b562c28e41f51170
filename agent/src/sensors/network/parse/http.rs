//! The host in an HTTP/1 request. Paths, credentials and other headers are never kept.

use super::parsed::{Parsed, host_name};

const MAX_HEADERS: usize = 256;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Request {
    /// The host and port that it asks a proxy for, by CONNECT or by an absolute URL.
    pub proxy_target: Option<(String, u16)>,
    /// The Host header, without its port.
    pub host: Option<String>,
    pub body: Body,
    /// The length of the request line and headers.
    pub length: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Body {
    Length(u64),
    Chunked,
    Tunnel,
    /// Its headers disagree, so a server may see another request where we would not.
    Ambiguous,
}

pub fn request(stream: &[u8]) -> Parsed<Request> {
    let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
    let mut head = httparse::Request::new(&mut headers);
    let length = match head.parse(stream) {
        Ok(httparse::Status::Complete(length)) => length,
        Ok(httparse::Status::Partial) => return Parsed::NeedMore,
        Err(_) => return Parsed::NotThisProtocol,
    };
    let values = |name: &'static str| {
        let named = head
            .headers
            .iter()
            .filter(move |header| header.name.eq_ignore_ascii_case(name));
        named.map(|header| String::from_utf8_lossy(header.value.trim_ascii()))
    };
    let target = head.path.unwrap_or_default();
    let is_tunnel = head.method == Some("CONNECT");
    let lengths: Vec<_> = values("content-length").collect();
    let encodings: Vec<_> = values("transfer-encoding").collect();
    let body = match (lengths.as_slice(), encodings.as_slice()) {
        _ if is_tunnel => Body::Tunnel,
        ([], []) => Body::Length(0),
        ([length], []) => length.parse().map_or(Body::Ambiguous, Body::Length),
        ([], [encoding]) if encoding.eq_ignore_ascii_case("chunked") => Body::Chunked,
        _ => Body::Ambiguous,
    };
    Parsed::Found(Request {
        proxy_target: if is_tunnel {
            authority(target, 443)
        } else {
            url_authority(target)
        },
        host: values("host")
            .next()
            .and_then(|host| authority(&host, 80))
            .map(|(host, _)| host),
        body,
        length,
    })
}

fn url_authority(url: &str) -> Option<(String, u16)> {
    let (scheme, rest) = url.split_once("://")?;
    let default_port = match scheme.to_ascii_lowercase().as_str() {
        "http" | "ws" => 80,
        "https" | "wss" => 443,
        "ftp" => 21,
        _ => return None,
    };
    authority(rest, default_port)
}

/// Reads `[user:password@]host[:port]` from the start of `text`.
fn authority(text: &str, default_port: u16) -> Option<(String, u16)> {
    let authority = text
        .split(['/', '?', '#', '\\'])
        .next()?
        .rsplit('@')
        .next()?;
    let (host, port) = match authority.strip_prefix('[') {
        Some(bracketed) => bracketed.split_once(']')?,
        None => authority.split_at(authority.find(':').unwrap_or(authority.len())),
    };
    let port = match port {
        "" | ":" => default_port,
        _ => port.strip_prefix(':')?.parse().ok()?,
    };
    (!host.is_empty()).then(|| (host_name(host.as_bytes()), port))
}
