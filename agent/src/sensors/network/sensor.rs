//! One job's connections and lookups, with their names.

use std::net::IpAddr;

use runprint_model::{
    text,
    v1::{Claim, Connect, GapKind, NameLookup, NameSource, event::Kind},
    wire::address_to_bytes,
};
use serde::{Deserialize, Serialize};

use super::{
    book::{DOCKER_RESOLVER, NameBook},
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

#[derive(Debug, Serialize, Deserialize)]
pub struct NetworkSensor {
    pub names: NameBook,
    exchanges: Exchanges,
    streams: Streams,
    #[serde(default)]
    hearing: Hearing,
}

/// Whether the resolvers' answers get through to us.
#[derive(Debug, Default, Serialize, Deserialize)]
struct Hearing {
    has_asked: bool,
    has_been_answered: bool,
    /// It reached an address with no name after it had asked.
    lacks_name: bool,
    backends_found_at: u64,
}

impl NetworkSensor {
    /// `network` is the namespace of the job's root.
    pub fn new(system: SystemNames, network: u32, out: &mut Batcher) -> Self {
        let mut sensor = Self {
            names: NameBook::new(system, network),
            exchanges: Exchanges::default(),
            streams: Streams::default(),
            hearing: Hearing::default(),
        };
        sensor.find_backends(out);
        sensor
    }

    fn find_backends(&mut self, out: &mut Batcher) {
        if !self.names.find_backends() {
            out.gap(
                GapKind::LookupUnreadable,
                "the resolver is redirected to another port",
            );
        }
    }

    /// The record as it would be if nothing had rewritten the resolver's address.
    fn as_addressed(&mut self, record: &RingRecord, out: &mut Batcher) -> RingRecord {
        let flow = record.flow();
        let is_lookup = match record.kind {
            abi::EVENT_ATTEMPT | abi::EVENT_SENT | abi::EVENT_RECEIVED => {
                flow.port == Flow::DNS_PORT
            }
            kind => kind == abi::EVENT_POSED_AS_RESOLVER,
        };
        if !is_lookup || !self.names.has_backends() || self.is_to_resolver(&flow) {
            return *record;
        }
        // The servers behind it come and go.
        let is_due = record.time > self.hearing.backends_found_at + abi::SECOND;
        if is_due && self.names.resolver_before(flow.remote()).is_none() {
            self.hearing.backends_found_at = record.time;
            self.find_backends(out);
        }
        let resolver = self.names.resolver_before(flow.remote());
        resolver.map_or(*record, |resolver| record.redirected(resolver))
    }

    pub fn handle(
        &mut self,
        record: &RingRecord,
        data: &[u8],
        processes: &mut ProcessTable,
        (proxies, host): (&[Proxy], &HostNames),
        out: &mut Batcher,
    ) {
        let record = &self.as_addressed(record, out);
        let flow = record.flow();
        let mut process = |out: &mut Batcher| processes.resolve(&record.actor, out).number;
        match record.kind {
            abi::EVENT_ATTEMPT => self.attempt(process(out), &flow, host, out),
            abi::EVENT_SENT | abi::EVENT_RECEIVED => {
                self.payload(process(out), record, data, (proxies, host), out);
            }
            abi::EVENT_DAEMON_WRITE if record.is_to_service() => match local::lookup(data) {
                Some(LocalLookup::Name(name)) => self.looked_up(process(out), &name, &[], out),
                Some(LocalLookup::Unread) => {
                    out.gap(GapKind::LookupUnreadable, "through systemd-resolved");
                }
                None => {}
            },
            // A dedicated host's own resolver answers, as it should.
            abi::EVENT_POSED_AS_RESOLVER if record.actor.role != abi::ROLE_HOST => {
                // So does the job's own Docker, to its containers.
                let is_own_docker = processes.resolve(&record.actor, out).is_own_docker;
                if !(is_own_docker && flow.remote() == DOCKER_RESOLVER) {
                    self.names.job_posed_as(flow.remote(), flow.network);
                }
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
        flow.port == Flow::DNS_PORT && self.names.is_resolver(flow.remote(), flow.network)
    }

    fn attempt(&mut self, process: u32, flow: &Flow, host: &HostNames, out: &mut Batcher) {
        self.names.note_network(flow.network, flow.network_owner);
        let address = self.names.as_recorded(flow.remote(), flow.network);
        let mut names = self.names.names_for(process, flow.remote(), host);
        if address.is_loopback() {
            names.retain(|it| !self.names.is_own_name(&text::from_job(&it.name)));
        }
        let to_resolver = self.is_to_resolver(flow);
        let is_nameless = names.is_empty() && !to_resolver && !address.is_loopback();
        self.hearing.lacks_name |= self.hearing.has_asked && is_nameless;
        self.hearing.has_asked |= to_resolver;
        out.push(Kind::Connect(Connect {
            process,
            address: address_to_bytes(address),
            port: flow.port.into(),
            protocol: flow.protocol.into(),
            names,
            to_resolver,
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
        let protocol = if flow.port == Flow::DNS_PORT {
            Protocol::Dns
        } else if proxies
            .iter()
            .any(|proxy| self.names.is_proxy(proxy, address, flow.port, host))
        {
            Protocol::TrustedProxy
        } else {
            Protocol::Unknown
        };
        let recorded = self.names.as_recorded(address, flow.network);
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
                        _ if recorded.is_loopback() && self.names.is_own_name(&name) => continue,
                        _ => self.names.backing(process, address, &name, host),
                    };
                    out.push(Kind::Claim(Claim {
                        process,
                        address: address_to_bytes(recorded),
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

    fn looked_up(&self, process: u32, name: &str, addresses: &[IpAddr], out: &mut Batcher) {
        if !self.names.is_own_name(name) {
            out.push(Kind::Lookup(NameLookup {
                process,
                name: name.into(),
                addresses: addresses.iter().copied().map(address_to_bytes).collect(),
                short_name: self
                    .names
                    .without_search_domain(name)
                    .unwrap_or_default()
                    .into(),
            }));
        }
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
            self.looked_up(asker, name, &[], out);
        }
        for name in self
            .exchanges
            .asked(flow.socket, flow.remote(), process, query)
        {
            if !can_hold || self.names.without_search_domain(&name).is_none() {
                self.looked_up(process, &name, &[], out);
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
        self.hearing.has_been_answered = true;
        let is_trusted = self.names.trusts(flow.remote(), flow.network);
        if answer.addresses.is_empty() || !is_trusted {
            if let Some(short) = self.names.without_search_domain(&answer.name) {
                let name = if answer.is_unknown && is_trusted {
                    short
                } else {
                    &answer.name
                };
                self.looked_up(answer.asker, name, &[], out);
            }
            return;
        }
        if !self.names.learn(&answer) {
            out.gap(GapKind::LimitReached, "names");
        }
        self.looked_up(answer.asker, &answer.name, &answer.addresses, out);
    }

    pub fn finish(&self, out: &mut Batcher) {
        for (asker, name) in self.exchanges.unanswered() {
            self.looked_up(asker, name, &[], out);
        }
        if self.hearing.lacks_name && !self.hearing.has_been_answered {
            out.gap(
                GapKind::LookupUnreadable,
                "no answer of the resolver was seen",
            );
        }
        if self.streams.has_unfinished() {
            out.gap(GapKind::ProxyRequestUnreadable, "");
        }
    }
}
