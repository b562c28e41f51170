//! What a job did. Every reader sees a profile as its activities.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use crate::{
    actor::{Actor, Actors},
    destination::{Destination, LOCALHOST, Tag},
    inventory::is_pinned,
    kind::Kind,
    names,
    text::ip_literal,
    v1::{
        self, Access, AccessKind, AccessWay, ActivityKind, Association, Lookup, NameSource,
        Profile, Scope, UsedAction,
    },
    watched,
};

/// A profile does not say on which port a name was claimed. Past this many it is taken for
/// unknown, or a job could multiply its ports by its claims.
const MAX_PORTS_OF_CLAIM: usize = 8;
/// Of a longer chain, a message has the end.
const MAX_CHAIN: usize = 32;

#[derive(Debug, Clone)]
pub struct Activity<'a> {
    pub actor: Actor<'a>,
    pub scope: Scope,
    pub what: What<'a>,
}

#[derive(Debug, Clone)]
pub enum What<'a> {
    /// An association's name or address, or else one name that only the job vouches for.
    Reached {
        destination: Destination,
        tag: Option<Tag>,
        claim: Option<NameSource>,
        association: &'a Association,
    },
    /// A name that was never contacted.
    LookedUp {
        name: Destination,
        lookup: &'a Lookup,
    },
    /// Such as a package's `postinstall`.
    RanScript { name: &'a str },
    /// A file or another process.
    Accessed {
        access: &'a Access,
        writer: Option<Actor<'a>>,
    },
    /// The action is also its actor's package.
    UsedAction(&'a UsedAction),
}

/// In the profile's order, kind by kind.
pub fn activities(profile: &Profile) -> Vec<Activity<'_>> {
    let mut actors = Actors::new(profile);
    let mut all = Vec::with_capacity(profile.associations.len());
    let mut add = |actor, scope, what| all.push(Activity { actor, scope, what });
    for association in &profile.associations {
        let (actor, scope) = (actors.of(association.lineage.as_ref()), association.scope());
        let target = target(association);
        let own = destination_of(association, target);
        let claims = claims(association, &own, target);
        let reached = |destination, tag, claim| What::Reached {
            destination,
            tag,
            claim,
            association,
        };
        let tag = target.and_then(|address| Tag::of(address, &association.remote_ports));
        add(actor.clone(), scope, reached(own, tag, None));
        for (claim, source) in claims {
            let tag = claim.address().and_then(|address| Tag::of(address, &[]));
            add(actor.clone(), scope, reached(claim, tag, Some(source)));
        }
    }
    for lookup in &profile.lookups {
        let (actor, name) = (actors.of(lookup.lineage.as_ref()), &lookup.name);
        let name = Destination::new(name);
        add(actor, lookup.scope(), What::LookedUp { name, lookup });
    }
    for script in &profile.install_scripts {
        let (actor, name) = (actors.of(script.lineage.as_ref()), &script.script);
        add(actor, Scope::Workload, What::RanScript { name });
    }
    for access in &profile.accesses {
        let (actor, writer) = (actors.of(access.lineage.as_ref()), access.writer.as_ref());
        let writer = writer.map(|it| actors.of(Some(it)));
        add(actor, Scope::Workload, What::Accessed { access, writer });
    }
    for used in &profile.actions {
        add(
            actors.of_action(used),
            Scope::Workload,
            What::UsedAction(used),
        );
    }
    all
}

impl<'a> Activity<'a> {
    pub fn kind(&self) -> &'static Kind {
        Kind::of(match self.what {
            What::Reached { claim: None, .. } => ActivityKind::Contacted,
            What::Reached { .. } => ActivityKind::Claimed,
            What::LookedUp { .. } => ActivityKind::LookedUp,
            What::RanScript { .. } => ActivityKind::InstallScript,
            What::UsedAction(_) => match self.actor.package() {
                Some(action) if is_pinned(&action.version) => ActivityKind::UsedPinnedAction,
                _ => ActivityKind::UsedAction,
            },
            What::Accessed { access, .. } => match access.kind() {
                AccessKind::Credential => ActivityKind::ReadCredential,
                AccessKind::Memory => ActivityKind::ReadMemory,
                AccessKind::Environment => ActivityKind::ReadEnvironment,
                AccessKind::Change | AccessKind::Unspecified => ActivityKind::ChangedFile,
                AccessKind::WrittenProgram => ActivityKind::RanWritten,
            },
        })
    }

    /// What it was done to, if that is on the network.
    pub fn destination(&self) -> Option<&Destination> {
        match &self.what {
            What::Reached { destination, .. } => Some(destination),
            What::LookedUp { name, .. } => Some(name),
            What::RanScript { .. } | What::Accessed { .. } | What::UsedAction(_) => None,
        }
    }

    /// What it was done to, if that is no destination. It is a job's text.
    pub fn name(&self) -> &'a str {
        match self.what {
            What::RanScript { name } => name,
            What::UsedAction(_) => self.actor.commit,
            What::Accessed { .. } if self.is_compiled() => watched::COMPILER_OUTPUT,
            What::Accessed { access, .. } => &access.name,
            What::Reached { .. } | What::LookedUp { .. } => "",
        }
    }

    pub fn access(&self) -> Option<&'a Access> {
        match self.what {
            What::Accessed { access, .. } => Some(access),
            _ => None,
        }
    }

    /// Of its file, if it has one. It is a job's text.
    pub fn path(&self) -> &'a str {
        self.access().map_or("", |access| &access.path)
    }

    /// Such as `tried` or `from memory`.
    pub fn way(&self) -> Option<String> {
        let way = self.access()?.way();
        let name = way.as_str_name().trim_start_matches("ACCESS_WAY_");
        (way != AccessWay::Unspecified).then(|| name.to_lowercase().replace('_', " "))
    }

    /// Who wrote the program that was run.
    pub fn writer(&self) -> Option<&Actor<'a>> {
        match &self.what {
            What::Accessed { writer, .. } => writer.as_ref(),
            _ => None,
        }
    }

    pub fn writer_label(&self) -> Option<String> {
        self.writer().map(Actor::label)
    }

    pub fn is_compiled(&self) -> bool {
        self.writer()
            .is_some_and(|it| watched::is_compiler(it.program_family()))
    }

    /// The Worker holds all of the job's secrets, so no baseline makes this ordinary.
    pub fn is_always_news(&self) -> bool {
        self.access()
            .is_some_and(|it| it.kind() == AccessKind::Memory && it.name == names::WORKER)
    }

    /// The destination or else the name.
    pub fn object(&self) -> String {
        let destination = self.destination().map(ToString::to_string);
        destination.unwrap_or_else(|| self.name().to_owned())
    }

    /// The same, but a name that was only looked up keeps its letter case, which may carry data.
    pub fn unaltered_object(&self) -> String {
        match self.what {
            What::LookedUp { lookup, .. } => lookup.name.clone(),
            _ => self.object(),
        }
    }

    pub fn is_substrate(&self) -> bool {
        self.scope == Scope::Substrate
    }

    pub fn tag(&self) -> Option<Tag> {
        match self.what {
            What::Reached { tag, .. } => tag,
            _ => None,
        }
    }

    pub fn is_metadata(&self) -> bool {
        self.tag() == Some(Tag::InstanceMetadata)
    }

    pub fn is_claimed(&self) -> bool {
        matches!(self.what, What::Reached { claim: Some(_), .. })
    }

    pub fn association(&self) -> Option<&'a Association> {
        match self.what {
            What::Reached { association, .. } => Some(association),
            _ => None,
        }
    }

    /// Sorted, and without the 0 of a protocol that has none.
    pub fn ports(&self) -> &'a [u32] {
        let ports = self.association().map_or(&[][..], |it| &it.remote_ports);
        if self.is_claimed() && ports.len() > MAX_PORTS_OF_CLAIM {
            return &[];
        }
        ports.strip_prefix(&[0]).unwrap_or(ports)
    }

    pub fn is_on_loopback(&self) -> bool {
        let target = self.association().and_then(target);
        target.is_some_and(|address| address.is_loopback())
    }

    /// The addresses behind its name. Behind a proxy there may be the proxy's and the target's.
    pub fn addresses(&self) -> Vec<IpAddr> {
        match self.what {
            What::Reached {
                claim: None,
                association,
                ..
            } => {
                let both = [ip_literal(&association.remote_address), target(association)];
                both.into_iter().flatten().collect()
            }
            What::LookedUp { lookup, .. } => {
                let answers = lookup.addresses.iter();
                answers.filter_map(|answer| ip_literal(answer)).collect()
            }
            _ => Vec::new(),
        }
    }

    /// Where a contact's name came from, if it has one.
    pub fn name_source(&self) -> Option<NameSource> {
        let What::Reached {
            destination,
            claim,
            association,
            ..
        } = &self.what
        else {
            return None;
        };
        let mut names = association.remote_names.iter();
        claim.or_else(|| {
            Some(
                names
                    .find(|it| Destination::new(&it.name) == *destination)?
                    .source(),
            )
        })
    }

    /// The further names that a resolver gave its address.
    pub fn other_names(&self) -> impl Iterator<Item = Destination> {
        let backed = self.association().filter(|_| !self.is_claimed());
        let several = backed.filter(|it| it.remote_names.len() > 1).into_iter();
        let names = several.flat_map(|it| hosts(it, target(it)));
        names.filter(|name| Some(name) != self.destination())
    }

    /// The names that only the job gave its address. Each is an activity of its own too.
    pub fn claimed_names(&self) -> impl Iterator<Item = Destination> {
        let backed = self.association().filter(|_| !self.is_claimed());
        let both = backed.zip(self.destination()).into_iter();
        both.flat_map(|(it, own)| claims(it, own, target(it)))
            .map(|(name, _)| name)
    }

    /// When it first happened, if the profile says.
    pub fn time(&self) -> Option<crate::Timestamp> {
        match self.what {
            What::Reached { association, .. } => association.first_contact_at,
            What::LookedUp { lookup, .. } => lookup.first_asked_at,
            What::Accessed { access, .. } => access.first_at,
            What::RanScript { .. } | What::UsedAction(_) => None,
        }
    }

    /// Without what differs from run to run.
    pub fn to_message(&self) -> v1::Activity {
        let path = self.actor.recorded_path();
        let chain = path[path.len().saturating_sub(MAX_CHAIN)..].iter();
        let destination = self.destination().filter(|it| **it != Destination::Unknown);
        v1::Activity {
            kind: self.kind().id.into(),
            destination: destination.map(ToString::to_string).unwrap_or_default(),
            address: String::new(),
            program: self.actor.program().to_owned(),
            chain: chain.map(|it| names::process_pattern(it).into()).collect(),
            package: self.actor.package().cloned(),
            substrate: self.is_substrate(),
            name: match self.kind().id {
                ActivityKind::RanWritten => names::process_pattern(self.name()).into(),
                _ => self.name().to_owned(),
            },
            path: if self.kind().has_paths {
                names::path_pattern(self.path())
            } else {
                String::new()
            },
            commit_sha: self.actor.commit.to_owned(),
            writer: self.writer_label().unwrap_or_default(),
            script: names::path_pattern(&self.actor.script_label().unwrap_or_default()),
        }
    }
}

/// The address that the process meant to reach. Behind a trusted proxy it is known only
/// if the process asked for one.
pub fn target(association: &Association) -> Option<IpAddr> {
    let names = association.remote_names.iter();
    let mut asked = names.filter(|name| name.source() == NameSource::TrustedProxy);
    let asked = asked.next().map(|name| &name.name);
    // The kernel takes the unspecified address for this host.
    ip_literal(asked.unwrap_or(&association.remote_address)).map(|address| match address {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ipv4Addr::LOCALHOST.into(),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Ipv6Addr::LOCALHOST.into(),
        other => other,
    })
}

/// The backed host names, in recorded order. Another host is never `localhost`, whatever a
/// container's hosts file says, since readers and gates pass over that name.
fn hosts(association: &Association, target: Option<IpAddr>) -> impl Iterator<Item = Destination> {
    let is_remote = target.is_some_and(|address| !address.is_loopback());
    let names = association.remote_names.iter();
    names.map(|name| Destination::new(&name.name)).filter(
        move |name| matches!(name, Destination::Host(host) if !(is_remote && host == LOCALHOST)),
    )
}

fn destination_of(association: &Association, target: Option<IpAddr>) -> Destination {
    let host = hosts(association, target).next();
    host.unwrap_or_else(|| match target {
        Some(address) if address.is_loopback() => Destination::Host(LOCALHOST.to_owned()),
        Some(address) => Destination::Address(address),
        None => Destination::new(&association.remote_address),
    })
}

/// The claimed names that say more than the destination and its address do.
fn claims(
    association: &Association,
    own: &Destination,
    target: Option<IpAddr>,
) -> Vec<(Destination, NameSource)> {
    let claims = association.claimed_names.iter();
    let claims = claims.map(|claim| (Destination::new(&claim.name), claim.source()));
    let says_more = |(claim, _): &(Destination, _)| match claim {
        Destination::Host(_) => claim != own,
        Destination::Address(address) => Some(*address) != target && !address.is_unspecified(),
        Destination::Unknown => false,
    };
    claims.filter(says_more).collect()
}
