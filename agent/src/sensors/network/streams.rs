//! Reassembles captured payload just far enough to read the names in it.

use std::collections::BTreeMap;

use runprint_model::v1::NameSource;
use serde::{Deserialize, Serialize};

use super::parse::{
    Parsed, dns,
    http::{self, Body},
    tls,
};
use crate::{
    kernel::abi::{self, RingRecord},
    wiped::Wiped,
};

const MAX_STREAMS: usize = 4096;
/// The longest DNS message, with its prefix and one more chunk.
const MAX_BUFFER_BYTES: usize = 65_537 + abi::CHUNK_BYTES;
const MAX_BUFFERED_BYTES: usize = 4 << 20;
const UDP: u16 = 17;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Protocol {
    Dns,
    TrustedProxy,
    Unknown,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Heard {
    Dns(dns::Message),
    /// A name, how it was said, and the port that a proxy was asked for.
    Claim(String, NameSource, u16),
    /// Bytes to a resolver or a trusted proxy, which may have named a host that we missed.
    Unreadable(Protocol),
}

/// What the next bytes of a stream should be.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
enum Expecting {
    DnsMessage,
    Opening,
    ProxyRequest,
    /// After CONNECT: another request if the proxy refused, and else the tunnel's own bytes.
    RetryOrTunnel,
    Body {
        left: u64,
        is_chunk: bool,
    },
    ChunkSize,
    Trailer,
    Nothing,
}

#[derive(Debug, Serialize, Deserialize)]
struct Stream {
    expecting: Expecting,
    next_offset: u32,
    #[serde(skip)]
    buffer: Wiped,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Streams {
    /// By socket cookie and direction. Closing is not reported, so the oldest makes room.
    streams: BTreeMap<u64, Stream>,
    #[serde(skip)]
    buffered: usize,
}

impl Streams {
    pub fn hear(&mut self, record: &RingRecord, protocol: Protocol, payload: &[u8]) -> Vec<Heard> {
        let flow = record.flow();
        let is_sent = record.kind == abi::EVENT_SENT;
        if flow.protocol == UDP {
            return datagram(payload, is_sent, record.has(abi::FLAG_CONTINUED));
        }
        self.segment(
            flow.socket << 1 | u64::from(is_sent),
            protocol,
            flow.offset,
            payload,
        )
    }

    pub fn segment(
        &mut self,
        key: u64,
        protocol: Protocol,
        offset: u32,
        payload: &[u8],
    ) -> Vec<Heard> {
        let expecting = match (protocol, offset) {
            (Protocol::Dns, _) => Expecting::DnsMessage,
            (Protocol::TrustedProxy, _) => Expecting::ProxyRequest,
            (Protocol::Unknown, 0) => Expecting::Opening,
            (Protocol::Unknown, _) => Expecting::Nothing,
        };
        let fresh = || Stream {
            expecting,
            next_offset: offset,
            buffer: Wiped::default(),
        };
        let mut stream = self.streams.remove(&key).unwrap_or_else(fresh);
        self.buffered -= stream.buffer.len();
        let mut heard = Vec::new();
        stream.receive(offset, payload, &mut heard);
        if protocol != Protocol::Unknown || stream.expecting != Expecting::Nothing {
            self.buffered += stream.buffer.len();
            self.streams.insert(key, stream);
        }
        while (self.streams.len() > MAX_STREAMS || self.buffered > MAX_BUFFERED_BYTES)
            && let Some((_, oldest)) = self.streams.pop_first()
        {
            self.buffered -= oldest.buffer.len();
            heard.extend(
                oldest
                    .is_unfinished()
                    .then_some(Heard::Unreadable(Protocol::TrustedProxy)),
            );
        }
        heard
    }

    /// Whether a restart now would lose part of a message.
    pub fn is_mid_message(&self) -> bool {
        self.buffered > 0
    }

    /// Whether a request to a proxy never came to its end. It may have been acted on all the same.
    pub fn has_unfinished(&self) -> bool {
        self.streams.values().any(Stream::is_unfinished)
    }
}

/// Segmentation offload can put several messages in what we see as one datagram.
fn datagram(mut payload: &[u8], is_sent: bool, is_continued: bool) -> Vec<Heard> {
    let mut heard = Vec::new();
    while !is_continued && let Some((message, length)) = dns::message(payload) {
        heard.push(Heard::Dns(message));
        payload = &payload[length..];
    }
    if is_sent && !payload.is_empty() {
        heard.push(Heard::Unreadable(Protocol::Dns));
    }
    heard
}

impl Stream {
    fn receive(&mut self, offset: u32, payload: &[u8], heard: &mut Vec<Heard>) {
        let repeated = self.next_offset.wrapping_sub(offset).cast_signed();
        let Ok(repeated) = usize::try_from(repeated) else {
            return self.give_up(heard);
        };
        let new = payload.get(repeated..).unwrap_or_default();
        self.next_offset = self
            .next_offset
            .wrapping_add(u32::try_from(new.len()).unwrap_or(0));
        let mut bytes = std::mem::take(&mut self.buffer);
        bytes.append(new);
        let mut used = 0;
        while used < bytes.len()
            && let Some(length) = self.advance(&bytes[used..], heard)
        {
            used += length;
        }
        if used == 0 {
            self.buffer = bytes;
        } else {
            self.buffer.append(&bytes[used..]);
        }
        if self.expecting == Expecting::Nothing {
            self.buffer = Wiped::default();
        } else if self.buffer.len() > MAX_BUFFER_BYTES {
            self.give_up(heard);
        }
    }

    /// Reads what is expected from the start of `bytes`. Returns its length, if it is all there.
    fn advance(&mut self, bytes: &[u8], heard: &mut Vec<Heard>) -> Option<usize> {
        let parsed = match self.expecting {
            Expecting::Nothing => return None,
            Expecting::DnsMessage => dns::framed_message(bytes).map(|(message, length)| {
                heard.push(Heard::Dns(message));
                (length, Expecting::DnsMessage)
            }),
            Expecting::Opening => opening(bytes).map(|claim| {
                heard.extend(claim);
                (bytes.len(), Expecting::Nothing)
            }),
            Expecting::ProxyRequest | Expecting::RetryOrTunnel => self.proxy_request(bytes, heard),
            Expecting::Body { left, is_chunk } => {
                let length = bytes.len().min(usize::try_from(left).unwrap_or(usize::MAX));
                let next = match left - length as u64 {
                    0 if is_chunk => Expecting::ChunkSize,
                    0 => Expecting::ProxyRequest,
                    left => Expecting::Body { left, is_chunk },
                };
                Parsed::Found((length, next))
            }
            Expecting::ChunkSize => match httparse::parse_chunk_size(bytes) {
                Ok(httparse::Status::Complete((length, 0))) => {
                    Parsed::Found((length, Expecting::Trailer))
                }
                Ok(httparse::Status::Complete((length, size))) => {
                    let left = size.saturating_add("\r\n".len() as u64);
                    Parsed::Found((
                        length,
                        Expecting::Body {
                            left,
                            is_chunk: true,
                        },
                    ))
                }
                Ok(httparse::Status::Partial) => Parsed::NeedMore,
                Err(_) => Parsed::NotThisProtocol,
            },
            Expecting::Trailer => match bytes.iter().position(|byte| *byte == b'\n') {
                Some(end) if bytes[..end].trim_ascii().is_empty() => {
                    Parsed::Found((end + 1, Expecting::ProxyRequest))
                }
                Some(end) => Parsed::Found((end + 1, Expecting::Trailer)),
                None => Parsed::NeedMore,
            },
        };
        match parsed {
            Parsed::Found((length, next)) => {
                self.expecting = next;
                return Some(length);
            }
            Parsed::NotThisProtocol => self.give_up(heard),
            Parsed::NeedMore => {}
        }
        None
    }

    fn proxy_request(&self, bytes: &[u8], heard: &mut Vec<Heard>) -> Parsed<(usize, Expecting)> {
        let request = match http::request(bytes) {
            Parsed::Found(request) => request,
            Parsed::NeedMore => return Parsed::NeedMore,
            Parsed::NotThisProtocol => return Parsed::NotThisProtocol,
        };
        // Proxies also route a bare path by its Host; inside a tunnel, the proxy does not see it.
        let by_host = request
            .host
            .filter(|_| self.expecting == Expecting::ProxyRequest);
        let Some((name, port)) = request.proxy_target.or(by_host.map(|host| (host, 80))) else {
            return Parsed::NotThisProtocol;
        };
        heard.push(Heard::Claim(name, NameSource::ProxyRequest, port));
        let next = match request.body {
            Body::Length(0) => Expecting::ProxyRequest,
            Body::Length(left) => Expecting::Body {
                left,
                is_chunk: false,
            },
            Body::Chunked => Expecting::ChunkSize,
            Body::Tunnel => Expecting::RetryOrTunnel,
            Body::Ambiguous => return Parsed::NotThisProtocol,
        };
        Parsed::Found((request.length, next))
    }

    fn give_up(&mut self, heard: &mut Vec<Heard>) {
        heard.extend(match self.expecting {
            Expecting::DnsMessage => Some(Heard::Unreadable(Protocol::Dns)),
            Expecting::Opening | Expecting::RetryOrTunnel | Expecting::Nothing => None,
            _ => Some(Heard::Unreadable(Protocol::TrustedProxy)),
        });
        self.expecting = Expecting::Nothing;
        self.buffer = Wiped::default();
    }

    fn is_unfinished(&self) -> bool {
        let begun = self.buffer.trim_ascii();
        match self.expecting {
            Expecting::ProxyRequest => !begun.is_empty(),
            Expecting::RetryOrTunnel => begun.starts_with(b"CONNECT"),
            _ => false,
        }
    }
}

fn opening(bytes: &[u8]) -> Parsed<Option<Heard>> {
    match tls::server_name(bytes) {
        Parsed::NotThisProtocol => http::request(bytes).map(|request| match request.proxy_target {
            Some((name, port)) => Some(Heard::Claim(name, NameSource::ProxyRequest, port)),
            None => request
                .host
                .map(|name| Heard::Claim(name, NameSource::HttpHost, 0)),
        }),
        hello => hello.map(|name| name.map(|name| Heard::Claim(name, NameSource::TlsSni, 0))),
    }
}
