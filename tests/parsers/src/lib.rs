//! What must hold of each parser for any bytes. Property tests and the fuzzer both check it.

use runprint_agent::{
    ci::actions::{Entry, LogReader},
    sensors::network::{
        Heard, Protocol, Streams,
        parse::{Parsed, dns, http, tls},
    },
};

/// Each check panics where its parser breaks a promise. Its samples are in `samples/<name>`.
pub const CHECKS: [(&str, Check); 4] = [
    ("dns", check_dns),
    ("tls", check_tls),
    ("http", check_http),
    ("worker_log", check_worker_log),
];

pub type Check = fn(&[u8]);

/// An escaped byte takes four characters.
const MAX_NAME_CHARACTERS: usize = 4 * 255;

/// What a stream yields when it arrives in segments of this size.
pub fn hear(protocol: Protocol, stream: &[u8], segment_bytes: usize) -> Vec<Heard> {
    let mut streams = Streams::default();
    let segments = (0..)
        .step_by(segment_bytes)
        .zip(stream.chunks(segment_bytes));
    segments
        .flat_map(|(offset, segment)| streams.segment(1, protocol, offset, segment))
        .collect()
}

/// A job chooses where its segments end, so that must change nothing.
fn check_segmentation(protocol: Protocol, stream: &[u8]) {
    let Some(last) = stream.last() else { return };
    let heard = hear(protocol, stream, stream.len());
    assert_eq!(hear(protocol, stream, usize::from(*last) + 1), heard);
    for heard in heard {
        if let Heard::Claim(name, ..) = heard {
            assert!(name.len() <= MAX_NAME_CHARACTERS && name == name.to_ascii_lowercase());
        }
    }
}

fn check_dns(bytes: &[u8]) {
    if let Some((message, length)) = dns::message(bytes) {
        assert!(length <= bytes.len());
        let names = message
            .questions
            .iter()
            .map(|(name, _)| name)
            .chain(&message.alias_targets);
        for name in names {
            assert!(
                name.len() <= MAX_NAME_CHARACTERS
                    && name.bytes().all(|byte| byte.is_ascii_graphic()),
                "{name:?}"
            );
        }
    }
    let prefix = u16::try_from(bytes.len()).unwrap_or(u16::MAX).to_be_bytes();
    check_segmentation(Protocol::Dns, &[&prefix, bytes, bytes].concat());
}

fn check_tls(bytes: &[u8]) {
    // Once it has decided, more bytes change nothing.
    let half = tls::server_name(&bytes[..bytes.len() / 2]);
    assert!(half == Parsed::NeedMore || half == tls::server_name(bytes));
    check_segmentation(Protocol::Unknown, bytes);
}

fn check_http(bytes: &[u8]) {
    if let Parsed::Found(request) = http::request(bytes) {
        assert_eq!(
            http::request(&bytes[..request.length]),
            Parsed::Found(request.clone())
        );
        // Credentials come before an @, and a path after a slash.
        for name in request
            .host
            .iter()
            .chain(request.proxy_target.iter().map(|(name, _)| name))
        {
            assert!(!name.contains(['@', '/', '?']), "{name:?}");
        }
    }
    check_segmentation(Protocol::Unknown, bytes);
    check_segmentation(Protocol::TrustedProxy, bytes);
}

fn check_worker_log(bytes: &[u8]) {
    for entry in LogReader::read_file(bytes) {
        match entry {
            Entry::JobMessage(message) => assert!(!message.run.repository.is_empty()),
            Entry::Step(name) | Entry::Backgrounded(name) | Entry::BackgroundEnded(name) => {
                assert!(!name.contains('\n'));
            }
            Entry::Finished(_)
            | Entry::Hook(_)
            | Entry::Uses(_)
            | Entry::Fetch(_)
            | Entry::Fetched => {}
        }
    }
    // As the text of someone else's entry, however long, nothing makes an entry of its own.
    let mut reader = LogReader::default();
    let mut entries =
        Vec::from_iter(reader.read(b"[2026-01-01 00:00:00Z INFO ScriptHandler] ", false));
    let text = [&[b'x'; 4096], bytes, b"\n"].concat();
    entries.extend(
        text.chunks(4096)
            .filter_map(|piece| reader.read(piece, false)),
    );
    assert_eq!(entries, []);
}
