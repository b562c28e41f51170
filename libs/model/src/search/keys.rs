//! Keys are stored, so their spelling never changes. None holds a NUL or is too long for an index.

use std::net::IpAddr;

use crate::{destination::Destination, text::visible, v1::ActivityKind};

/// Longer than any host name that can be resolved. Longer names match by what fits.
const MAX_KEY_CHARS: usize = 300;

/// The keys from `first` to `last`, both included, in the order of their bytes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct KeyRange {
    pub first: String,
    pub last: String,
}

impl KeyRange {
    pub(super) fn only(key: String) -> Self {
        let (first, last) = (key.clone(), key);
        Self { first, last }
    }

    pub fn starting_with(first: String) -> Self {
        let last = format!("{first}{}", char::MAX.to_string().repeat(2));
        Self { first, last }
    }
}

pub fn destination(destination: &Destination) -> String {
    match destination {
        Destination::Host(name) => host(name.rsplit('.')),
        Destination::Address(ip) => address(*ip),
        Destination::Unknown => String::new(),
    }
}

/// From its labels read from the right: `h:org.example.`, which every name below it starts with.
pub(super) fn host<'a>(labels: impl Iterator<Item = &'a str>) -> String {
    let labels = labels.flat_map(|label| [label, "."]);
    let mut key: String = ["h:"].into_iter().chain(labels).collect();
    key.truncate(key.floor_char_boundary(MAX_KEY_CHARS));
    key
}

pub(super) fn host_of_key(key: &str) -> String {
    let labels = key.trim_start_matches("h:").rsplit_terminator('.');
    labels.collect::<Vec<_>>().join(".")
}

pub(super) fn address(address: IpAddr) -> String {
    match address {
        IpAddr::V4(v4) => format!("4:{:08x}", v4.to_bits()),
        IpAddr::V6(v6) => format!("6:{:032x}", v6.to_bits()),
    }
}

/// A name, or a path read from its end, which every longer path with that end starts with.
pub(super) fn access(kind: ActivityKind, path: &str) -> String {
    let names = path
        .rsplit('/')
        .filter(|name| !["", ".", "~"].contains(name));
    let names: String = names.flat_map(|name| [name, "/"]).collect();
    format!("a{}:{}", kind as i32, text(&names))
}

/// For a name that matches in any letter case.
pub fn text(name: &str) -> String {
    let shown = visible(name).to_ascii_lowercase();
    shown.chars().take(MAX_KEY_CHARS).collect()
}

/// Python's and Rust's registries take these three characters for one another.
pub(super) fn package(name: &str) -> String {
    text(name).replace(['_', '.'], "-")
}
