//! What the host's caching daemons were told. A job that asks one over a Unix socket
//! sends no DNS of its own.

use std::{collections::VecDeque, net::IpAddr};

use serde::{Deserialize, Serialize};

use super::{Exchanges, Heard, Protocol, Streams, exchanges::remember};
use crate::kernel::abi::{self, Event};

pub const RESOLVER_DAEMONS: [&str; 5] =
    ["systemd-resolved", "nscd", "dnsmasq", "unbound", "coredns"];

#[derive(Debug, Serialize, Deserialize)]
struct Cached {
    name: String,
    addresses: Vec<IpAddr>,
    server: IpAddr,
    network: u32,
}

/// Never part of a profile: it only names addresses that a job itself reached.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct HostNames {
    streams: Streams,
    exchanges: Exchanges,
    answers: VecDeque<Cached>,
}

impl HostNames {
    pub fn hear(&mut self, event: &Event, payload: &[u8]) {
        let flow = event.flow();
        let (server, network) = (flow.remote(), flow.network);
        for heard in self.streams.hear(event, Protocol::Dns, payload) {
            let Heard::Dns(message) = heard else { continue };
            if event.kind == abi::EVENT_SENT {
                self.exchanges.asked(flow.socket, server, 0, &message);
            } else if let Some(answer) = self.exchanges.answered(flow.socket, server, message)
                && !answer.addresses.is_empty()
            {
                let (name, addresses) = (answer.name, answer.addresses);
                remember(
                    &mut self.answers,
                    Cached {
                        name,
                        addresses,
                        server,
                        network,
                    },
                );
            }
        }
    }

    /// The address's names, newest first, from the servers that `trusts` accepts.
    pub fn names_of(
        &self,
        address: IpAddr,
        trusts: impl Fn(IpAddr, u32) -> bool,
    ) -> impl Iterator<Item = &String> {
        let answers = self.answers.iter().rev();
        answers
            .filter(move |cached| {
                cached.addresses.contains(&address) && trusts(cached.server, cached.network)
            })
            .map(|cached| &cached.name)
    }
}
