//! The processes that talk to daemons, and what they may still be having done.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::requests::{Request, is_id};
use crate::kernel::abi::{self, RingRecord};

pub const MAX_REMEMBERED: usize = 4096;

/// A reply's end is not seen, so work lasts until its client exits.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Clients {
    /// Connections on which nothing has been written yet, by tgid and descriptor.
    silent: HashSet<(u32, u64)>,
    /// Those for which an engine may be using the network, each with its latest such request's time.
    fetching: HashMap<u32, u64>,
    /// Those for which it may start a container whose id no request has.
    starting: HashSet<u32>,
}

impl Clients {
    /// Takes a connection or a write. `None` for a request's body, or a container's input.
    pub fn hear(&mut self, record: &RingRecord, write: &[u8]) -> Option<Request> {
        let connection = (record.actor.tgid, record.flow().socket);
        if record.kind == abi::EVENT_DAEMON_CONNECT {
            self.silent
                .extend((self.silent.len() < MAX_REMEMBERED).then_some(connection));
            return None;
        }
        let is_first = self.silent.remove(&connection);
        Request::parse(write).or(is_first.then_some(Request::Unknown))
    }

    /// Notes a request to an engine that is shared.
    pub fn set_to_work(&mut self, record: &RingRecord, request: &Request) {
        let tgid = record.actor.tgid;
        if matches!(request, Request::Pull | Request::Remote) {
            self.fetching.insert(tgid, record.time);
        }
        match request {
            Request::Start(container) if is_id(container) => {}
            Request::Start(_) | Request::Remote => drop(self.starting.insert(tgid)),
            _ => {}
        }
    }

    pub fn retain(&mut self, is_running: impl Fn(u32) -> bool) {
        self.silent.retain(|(tgid, _)| is_running(*tgid));
        self.fetching.retain(|tgid, _| is_running(*tgid));
        self.starting.retain(|tgid| is_running(*tgid));
    }

    /// The one that asked last comes first.
    pub fn fetching(&self) -> Vec<u32> {
        let mut all: Vec<_> = self
            .fetching
            .iter()
            .map(|(tgid, at)| (*at, *tgid))
            .collect();
        all.sort_unstable();
        all.into_iter().rev().map(|(_, tgid)| tgid).collect()
    }

    pub fn is_fetching(&self) -> bool {
        !self.fetching.is_empty()
    }

    /// Whether the process has asked for more than pulls.
    pub fn may_start(&self, tgid: u32) -> bool {
        self.starting.contains(&tgid)
    }

    pub fn is_starting(&self) -> bool {
        !self.starting.is_empty()
    }
}
