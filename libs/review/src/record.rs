//! Reads a profile as who reached what.

use std::{borrow::Cow, cell::RefCell, net::IpAddr, rc::Rc};

use runprint_model::{
    text::ip_literal,
    v1::{Association, Lineage, NameSource, Package, Profile, Scope},
};

use crate::{
    FastMap,
    ancestry::Ancestry,
    destination::{Destination, LOCALHOST, Tag},
    names,
};

pub struct Record<'a> {
    profile: &'a Profile,
    steps: FastMap<u32, Cow<'a, str>>,
    ancestries: RefCell<FastMap<&'a [String], Rc<Ancestry<'a>>>>,
}

/// The process behind a contact or a lookup.
#[derive(Clone)]
pub struct Actor<'a> {
    pub ancestry: Rc<Ancestry<'a>>,
    /// How many of its names, from the end, are bold.
    pub attributed: usize,
    pub pid: u32,
    /// As displayed.
    pub step: Option<Cow<'a, str>>,
    pub package: Option<&'a Package>,
}

impl<'a> Actor<'a> {
    pub fn path(&self) -> &[&'a str] {
        self.ancestry.path()
    }

    pub fn path_key(&self) -> Vec<Cow<'a, str>> {
        self.ancestry.path_key.to_vec()
    }
}

/// One leaf's worth of an association: its name or address, or one name that the job claimed.
pub struct Contact<'a> {
    pub actor: Actor<'a>,
    pub association: &'a Association,
    pub destination: Destination,
    pub tag: Option<Tag>,
    pub claimed: bool,
    pub substrate: bool,
}

impl<'a> Record<'a> {
    pub fn new(profile: &'a Profile) -> Self {
        let steps = profile.steps.iter().filter(|step| step.id != 0);
        let steps = steps.filter_map(|step| Some((step.id, names::step(&step.name)?)));
        Self {
            profile,
            steps: steps.collect(),
            ancestries: RefCell::default(),
        }
    }

    pub fn actor(&self, lineage: Option<&'a Lineage>) -> Actor<'a> {
        let recorded = lineage.map_or(&[][..], |lineage| &lineage.ancestry);
        let mut known = self.ancestries.borrow_mut();
        let new = || Rc::new(Ancestry::new(recorded));
        Actor {
            ancestry: known.entry(recorded).or_insert_with(new).clone(),
            attributed: lineage.map_or(0, |lineage| lineage.attributed as usize),
            pid: lineage.map_or(0, |lineage| lineage.pid),
            step: lineage.and_then(|lineage| self.steps.get(&lineage.step).cloned()),
            package: lineage.and_then(|lineage| lineage.package.as_ref()),
        }
    }

    pub fn contacts(&self) -> Vec<Contact<'a>> {
        let mut contacts = Vec::with_capacity(self.profile.associations.len());
        for association in &self.profile.associations {
            let contact = |destination, tag, claimed| Contact {
                actor: self.actor(association.lineage.as_ref()),
                association,
                destination,
                tag,
                claimed,
                substrate: association.scope() == Scope::Substrate,
            };
            let ports = &association.remote_ports;
            let target = target(association);
            let tag = target.and_then(|address| Tag::of(address, ports));
            contacts.push(contact(destination_at(association, target), tag, false));
            for claim in claims(association) {
                let tag = match claim {
                    Destination::Address(address) => Tag::of(address, &[]),
                    _ => None,
                };
                contacts.push(contact(claim, tag, true));
            }
        }
        contacts
    }
}

/// The contacts that a comparison covers.
pub fn workload(profile: &Profile) -> Vec<Contact<'_>> {
    let mut contacts = Record::new(profile).contacts();
    contacts.retain(|contact| !contact.substrate);
    contacts
}

/// The address that the process meant to reach. Behind a trusted proxy it is known only
/// if the process asked for one.
pub fn target(association: &Association) -> Option<IpAddr> {
    let names = association.remote_names.iter();
    let mut asked = names.filter(|name| name.source() == NameSource::TrustedProxy);
    match asked.next() {
        Some(name) => ip_literal(&name.name),
        None => ip_literal(&association.remote_address),
    }
}

/// The backed host names, in recorded order. Another host is never `localhost`, whatever a
/// container's hosts file says, since readers and gates pass over that name.
pub fn hosts(association: &Association) -> impl Iterator<Item = Destination> {
    hosts_at(association, target(association))
}

fn hosts_at(
    association: &Association,
    target: Option<IpAddr>,
) -> impl Iterator<Item = Destination> {
    let is_remote = target.is_some_and(|address| !address.is_loopback());
    let names = association.remote_names.iter();
    names.map(|name| Destination::new(&name.name)).filter(
        move |name| matches!(name, Destination::Host(host) if !(is_remote && host == LOCALHOST)),
    )
}

pub fn destination(association: &Association) -> Destination {
    destination_at(association, target(association))
}

fn destination_at(association: &Association, target: Option<IpAddr>) -> Destination {
    hosts_at(association, target)
        .next()
        .unwrap_or_else(|| match target {
            Some(address) if address.is_loopback() => Destination::Host(LOCALHOST.to_owned()),
            Some(address) => Destination::Address(address),
            None => Destination::new(&association.remote_address),
        })
}

/// The claimed names that say more than the destination and its address do.
pub fn claims(association: &Association) -> impl Iterator<Item = Destination> {
    let claims = association.claimed_names.iter();
    claims
        .map(|claim| Destination::new(&claim.name))
        .filter(|claim| match claim {
            Destination::Host(_) => *claim != destination(association),
            Destination::Address(address) => Some(*address) != target(association),
            Destination::Unknown => false,
        })
}

/// Such as `npm:esbuild@0.25.0`.
pub fn package_label(package: &Package) -> String {
    let Package {
        ecosystem, name, ..
    } = package;
    match package.version.as_str() {
        "" => format!("{ecosystem}:{name}"),
        version => format!("{ecosystem}:{name}@{version}"),
    }
}
