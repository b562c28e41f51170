//! DNS questions, and the addresses that answer them.

use std::net::IpAddr;

use hickory_proto::{
    op::{self, MessageType, ResponseCode},
    rr::{
        Name, RData,
        rdata::{HTTPS, svcb::SvcParamValue},
    },
    serialize::binary::{BinDecodable, BinDecoder},
};

use super::parsed::Parsed;

const MAX_ALIASES: usize = 16;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Message {
    pub id: u16,
    pub is_response: bool,
    /// Names and record types.
    pub questions: Vec<(String, u16)>,
    /// Those of the first question's name, through any aliases. Records for other names
    /// are left out, so that an answer cannot name addresses on the side.
    pub addresses: Vec<IpAddr>,
    /// The server says that the name does not exist.
    pub is_unknown: bool,
    /// Where the aliases lead, one after another.
    pub alias_targets: Vec<String>,
}

/// The message at the start of `bytes`, and its length.
pub fn message(bytes: &[u8]) -> Option<(Message, usize)> {
    // The decoder reserves room by the header's counts, so those must be possible.
    let counts = bytes.get(4..12)?.chunks(2);
    let records: usize = counts
        .map(|count| usize::from(count[0]) << 8 | usize::from(count[1]))
        .sum();
    if records > bytes.len() {
        return None;
    }
    let mut decoder = BinDecoder::new(bytes);
    let whole = op::Message::read(&mut decoder).ok()?;

    let asked = whole.queries.first().map(|query| &query.name);
    let (mut owner, mut alias_targets) = (asked, Vec::new());
    for _ in 0..MAX_ALIASES {
        let alias = whole.answers.iter().find_map(|record| match &record.data {
            RData::CNAME(target) if Some(&record.name) == owner => Some(&target.0),
            _ => None,
        });
        if alias.is_none() {
            break;
        }
        alias_targets.extend(alias.map(show));
        owner = alias;
    }
    let answers = whole
        .answers
        .iter()
        .filter(|record| Some(&record.name) == owner);
    let questions = whole.queries.iter();
    let message = Message {
        id: whole.metadata.id,
        is_response: whole.metadata.message_type == MessageType::Response,
        questions: questions
            .map(|query| (show(&query.name), query.query_type.into()))
            .collect(),
        addresses: answers
            .flat_map(|record| addresses_in(&record.data))
            .map(|address| address.to_canonical())
            .collect(),
        is_unknown: whole.metadata.response_code == ResponseCode::NXDomain,
        alias_targets,
    };
    Some((message, decoder.index()))
}

/// A client may connect to the hints of an HTTPS record, and never ask for an address.
fn addresses_in(data: &RData) -> Vec<IpAddr> {
    let (RData::HTTPS(HTTPS(service)) | RData::SVCB(service)) = data else {
        return data.ip_addr().into_iter().collect();
    };
    let hints = service
        .svc_params
        .iter()
        .flat_map(|(_, value)| match value {
            SvcParamValue::Ipv4Hint(hints) => hints.0.iter().map(|it| it.0.into()).collect(),
            SvcParamValue::Ipv6Hint(hints) => hints.0.iter().map(|it| it.0.into()).collect(),
            _ => Vec::new(),
        });
    hints.collect()
}

/// The message at the start of a TCP stream, and its length with its two-byte prefix.
pub fn framed_message(stream: &[u8]) -> Parsed<(Message, usize)> {
    let Some((prefix, rest)) = stream.split_first_chunk() else {
        return Parsed::NeedMore;
    };
    let length = usize::from(u16::from_be_bytes(*prefix));
    match rest.get(..length).map(message) {
        None => Parsed::NeedMore,
        Some(None) => Parsed::NotThisProtocol,
        Some(Some((message, _))) => Parsed::Found((message, 2 + length)),
    }
}

/// Odd bytes come out escaped, so a dot inside a label cannot pass for a separator.
fn show(name: &Name) -> String {
    let mut text = name.to_lowercase().to_ascii();
    if text.len() > 1 && text.ends_with('.') {
        text.pop();
    }
    text
}
