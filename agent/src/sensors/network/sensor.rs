//! One job's connections and lookups, with their names.

use runprint_model::{
    v1::{Claim, Connect, GapKind, NameLookup, NameSource, event::Kind},
    wire::address_to_bytes,
};
use serde::{Deserialize, Serialize};

use super::{
    book::NameBook,
    exchanges::Exchanges,
    host::HostNames,
    parse::{
        dns::Message,
        local::{self, LocalLookup},
    },
    streams::{Heard, Protocol, Streams},
    system::{Proxy, SystemNames},
};
use crate::{
    batcher::Batcher,
    kernel::abi::{self, Flow, RingRecord},
    sensors::processes::ProcessTable,
};

const DNS_PORT: u16 = 53;

#[derive(Debug, Serialize, Deserialize)]
pub struct NetworkSensor {
    pub names: NameBook,
    exchanges: Exchanges,
    streams: Streams,
}

impl NetworkSensor {
    /// `network` is the namespace of the job's root.
    pub fn new(system: SystemNames, network: u32) -> Self {
        Self {
            names: NameBook::new(system, network),
            exchanges: Exchanges::default(),
            streams: Streams::default(),
        }
    }

    pub fn handle(
        &mut self,
        record: &RingRecord,
        data: &[u8],
        processes: &mut ProcessTable,
        (proxies, host): (&[Proxy], &HostNames),
        out: &mut Batcher,
    ) {
        let flow = record.flow();
        let mut process = |out: &mut Batcher| processes.resolve(&record.actor, out).number;
        match record.kind {
            abi::EVENT_ATTEMPT => self.attempt(process(out), &flow, host, out),
            abi::EVENT_SENT | abi::EVENT_RECEIVED => {
                self.payload(process(out), record, data, (proxies, host), out);
            }
            abi::EVENT_DAEMON_WRITE if record.is_to_service() => match local::lookup(data) {
                Some(LocalLookup::Name(name)) => Self::looked_up(process(out), name, out),
                Some(LocalLookup::Unread) => {
                    out.gap(GapKind::LookupUnreadable, "through systemd-resolved");
                }
                None => {}
            },
            // A dedicated host's own resolver answers, as it should.
            abi::EVENT_POSED_AS_RESOLVER if record.actor.role != abi::ROLE_HOST => {
                self.names.job_posed_as(flow.remote(), flow.network);
            }
            abi::EVENT_PACKET_SOCKET => {
                self.names.distrust_answers();
                out.gap(GapKind::PacketSocket, "");
            }
            _ => {}
        }
    }

    pub fn is_mid_message(&self) -> bool {
        self.streams.is_mid_message()
    }

    fn is_to_resolver(&self, flow: &Flow) -> bool {
        flow.port == DNS_PORT && self.names.is_resolver(flow.remote(), flow.network)
    }

    fn attempt(&self, process: u32, flow: &Flow, host: &HostNames, out: &mut Batcher) {
        out.push(Kind::Connect(Connect {
            process,
            address: address_to_bytes(flow.remote()),
            port: flow.port.into(),
            protocol: flow.protocol.into(),
            names: self.names.names_for(process, flow.remote(), host),
            to_resolver: self.is_to_resolver(flow),
        }));
    }

    fn payload(
        &mut self,
        process: u32,
        record: &RingRecord,
        payload: &[u8],
        (proxies, host): (&[Proxy], &HostNames),
        out: &mut Batcher,
    ) {
        let flow = record.flow();
        let (address, is_sent) = (flow.remote(), record.kind == abi::EVENT_SENT);
        let protocol = if flow.port == DNS_PORT {
            Protocol::Dns
        } else if proxies
            .iter()
            .any(|proxy| self.names.is_proxy(proxy, address, flow.port, host))
        {
            Protocol::TrustedProxy
        } else {
            Protocol::Unknown
        };
        for heard in self.streams.hear(record, protocol, payload) {
            match heard {
                Heard::Dns(query) if is_sent => self.ask(process, &flow, &query, out),
                Heard::Dns(response) => self.answer(&flow, response, out),
                Heard::Claim(name, source, target_port) => {
                    let backing = match (protocol, source) {
                        (Protocol::TrustedProxy, _) => NameSource::TrustedProxy,
                        // The address is the proxy's, whatever the name resolves to.
                        (_, NameSource::ProxyRequest) => NameSource::Unspecified,
                        // An address in a Host header says nothing new.
                        _ if name.parse() == Ok(address) => continue,
                        _ => self.names.backing(process, address, &name, host),
                    };
                    out.push(Kind::Claim(Claim {
                        process,
                        address: address_to_bytes(address),
                        port: flow.port.into(),
                        name: name.into_bytes(),
                        source: source.into(),
                        backing: backing.into(),
                        target_port: target_port.into(),
                    }));
                }
                // Port 53 of any other host is a destination in its own right.
                Heard::Unreadable(Protocol::Dns) if is_sent && self.is_to_resolver(&flow) => {
                    out.gap(GapKind::LookupUnreadable, "");
                }
                Heard::Unreadable(Protocol::TrustedProxy) => {
                    out.gap(GapKind::ProxyRequestUnreadable, "");
                }
                Heard::Unreadable(_) => {}
            }
        }
    }

    fn looked_up(process: u32, name: String, out: &mut Batcher) {
        out.push(Kind::Lookup(NameLookup {
            process,
            name: name.into_bytes(),
            addresses: Vec::new(),
        }));
    }

    /// A name that ends in a search domain is held until its answer: if it does not exist,
    /// it stands for the shorter name, whatever domains this host happens to search.
    fn ask(&mut self, process: u32, flow: &Flow, query: &Message, out: &mut Batcher) {
        let can_hold = self.exchanges.has_room() && query.questions.len() == 1;
        // The oldest is about to be forgotten.
        if let Some((asker, name)) = self
            .exchanges
            .unanswered()
            .next()
            .filter(|_| !self.exchanges.has_room())
        {
            Self::looked_up(asker, name.clone(), out);
        }
        for name in self
            .exchanges
            .asked(flow.socket, flow.remote(), process, query)
        {
            if !can_hold || self.names.without_search_domain(&name).is_none() {
                Self::looked_up(process, name, out);
            }
        }
    }

    fn answer(&mut self, flow: &Flow, response: Message, out: &mut Batcher) {
        let Some(answer) = self
            .exchanges
            .answered(flow.socket, flow.remote(), response)
        else {
            return;
        };
        let is_trusted = self.names.trusts(flow.remote(), flow.network);
        if answer.addresses.is_empty() || !is_trusted {
            if let Some(short) = self.names.without_search_domain(&answer.name) {
                let name = if answer.is_unknown && is_trusted {
                    short
                } else {
                    &answer.name
                };
                Self::looked_up(answer.asker, name.to_owned(), out);
            }
            return;
        }
        if !self.names.learn(&answer) {
            out.gap(GapKind::LimitReached, "names");
        }
        out.push(Kind::Lookup(NameLookup {
            process: answer.asker,
            name: answer.name.into_bytes(),
            addresses: answer.addresses.into_iter().map(address_to_bytes).collect(),
        }));
    }

    pub fn finish(&self, out: &mut Batcher) {
        for (asker, name) in self.exchanges.unanswered() {
            Self::looked_up(asker, name.clone(), out);
        }
        if self.streams.has_unfinished() {
            out.gap(GapKind::ProxyRequestUnreadable, "");
        }
    }
}
