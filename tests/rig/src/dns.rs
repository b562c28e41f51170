//! A DNS server over UDP and TCP whose zone the test writes.

use std::{
    collections::HashMap,
    net::{IpAddr, Ipv4Addr},
    sync::{Arc, Mutex},
};

use hickory_proto::{
    op::{Message, OpCode, ResponseCode},
    rr::{
        Name, RData, Record, RecordType,
        rdata::{
            CNAME, HTTPS, SVCB,
            svcb::{IpHint, SvcParamKey, SvcParamValue},
        },
    },
};
use tokio::{
    io::{self, AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream, UdpSocket},
    runtime::Runtime,
};

/// The one in the rig's resolv.conf.
pub const RESOLVER: &str = "198.51.100.53";

#[derive(Default)]
struct Entry {
    addresses: Vec<IpAddr>,
    alias: Option<String>,
    is_alias_followed: bool,
    needs_tcp: bool,
    rotates: bool,
    hint: Option<Ipv4Addr>,
}

#[derive(Clone, Default)]
pub struct Dns(Arc<Mutex<HashMap<String, Entry>>>);

impl Dns {
    pub fn start(runtime: &Runtime, address: &str) -> Self {
        let dns = Self::default();
        let udp = runtime
            .block_on(UdpSocket::bind((address, 53)))
            .expect("bind UDP port 53");
        let tcp = runtime
            .block_on(TcpListener::bind((address, 53)))
            .expect("bind TCP port 53");
        runtime.spawn(dns.clone().serve_udp(udp));
        runtime.spawn(dns.clone().serve_tcp(tcp));
        dns
    }

    fn edit(&self, name: &str, change: impl FnOnce(&mut Entry)) -> &Self {
        change(
            self.0
                .lock()
                .expect("the zone")
                .entry(name.to_owned())
                .or_default(),
        );
        self
    }

    /// Adds an address. Every address of the rig's ranges reaches its web server.
    pub fn host(&self, name: &str, address: &str) -> &Self {
        self.edit(name, |entry| {
            entry.addresses.push(address.parse().expect("an address"));
        })
    }

    /// Answers with one of the name's addresses at a time, as a CDN does.
    pub fn rotate(&self, name: &str) -> &Self {
        self.edit(name, |entry| entry.rotates = true)
    }

    /// A CNAME, answered together with its target's records.
    pub fn alias(&self, name: &str, target: &str) -> &Self {
        self.edit(name, |entry| {
            (entry.alias, entry.is_alias_followed) = (Some(target.to_owned()), true);
        })
    }

    /// A CNAME that the client has to follow with another query.
    pub fn bare_alias(&self, name: &str, target: &str) -> &Self {
        self.edit(name, |entry| {
            (entry.alias, entry.is_alias_followed) = (Some(target.to_owned()), false);
        })
    }

    /// An HTTPS record with this `ipv4hint`.
    pub fn hint(&self, name: &str, address: &str) -> &Self {
        self.edit(name, |entry| entry.hint = address.parse().ok())
    }

    /// Truncates the name's UDP answers.
    pub fn force_tcp(&self, name: &str) -> &Self {
        self.edit(name, |entry| entry.needs_tcp = true)
    }

    pub(crate) fn address_of(&self, name: &str) -> Option<IpAddr> {
        let zone = self.0.lock().expect("the zone");
        name.parse()
            .ok()
            .or_else(|| zone.get(name)?.addresses.first().copied())
    }

    pub(crate) fn answer(&self, query: &[u8], is_udp: bool) -> Option<Vec<u8>> {
        let query = Message::from_vec(query).ok()?;
        let question = query.queries.first()?;
        let mut response = Message::response(query.metadata.id, OpCode::Query);
        response.metadata.recursion_desired = true;
        response.metadata.recursion_available = true;
        response.add_query(question.clone());
        let mut zone = self.0.lock().expect("the zone");
        let mut owner = question.name.clone();
        loop {
            let Some(entry) = zone.get_mut(owner.to_lowercase().to_ascii().trim_end_matches('.'))
            else {
                response.metadata.response_code = ResponseCode::NXDomain;
                break;
            };
            if entry.needs_tcp && is_udp {
                response.metadata.truncation = true;
                break;
            }
            if let Some(hint) = entry
                .hint
                .filter(|_| question.query_type == RecordType::HTTPS)
            {
                let hints = vec![(
                    SvcParamKey::Ipv4Hint,
                    SvcParamValue::Ipv4Hint(IpHint(vec![hint.into()])),
                )];
                let service = RData::HTTPS(HTTPS(SVCB::new(1, Name::root(), hints)));
                response.add_answer(Record::from_rdata(owner.clone(), 300, service));
            }
            let Some(target) = &entry.alias else {
                for address in entry.take_addresses(question.query_type) {
                    response.add_answer(Record::from_rdata(owner.clone(), 300, address.into()));
                }
                break;
            };
            let target = Name::from_ascii(format!("{target}.")).ok()?;
            response.add_answer(Record::from_rdata(
                owner,
                300,
                RData::CNAME(CNAME(target.clone())),
            ));
            if !entry.is_alias_followed {
                break;
            }
            owner = target;
        }
        response.to_vec().ok()
    }

    async fn serve_udp(self, socket: UdpSocket) {
        let mut query = [0; 4096];
        while let Ok((length, client)) = socket.recv_from(&mut query).await {
            if let Some(answer) = self.answer(&query[..length], true) {
                let _ = socket.send_to(&answer, client).await;
            }
        }
    }

    async fn serve_tcp(self, listener: TcpListener) {
        while let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(self.clone().converse(stream));
        }
    }

    async fn converse(self, mut stream: TcpStream) -> io::Result<()> {
        stream.set_nodelay(true)?;
        loop {
            let mut query = vec![0; stream.read_u16().await?.into()];
            stream.read_exact(&mut query).await?;
            let answer = self
                .answer(&query, false)
                .ok_or(io::ErrorKind::InvalidData)?;
            // In two segments, which is where sensors that read one at a time go blind.
            stream
                .write_u16(answer.len().try_into().map_err(io::Error::other)?)
                .await?;
            stream.write_all(&answer).await?;
        }
    }
}

impl Entry {
    fn take_addresses(&mut self, wanted: RecordType) -> Vec<IpAddr> {
        let record_type = |address: &IpAddr| {
            if address.is_ipv4() {
                RecordType::A
            } else {
                RecordType::AAAA
            }
        };
        let mut addresses: Vec<_> = self
            .addresses
            .iter()
            .copied()
            .filter(|address| record_type(address) == wanted)
            .collect();
        if self.rotates && !addresses.is_empty() {
            self.addresses.rotate_left(1);
            addresses.truncate(1);
        }
        addresses
    }
}
