//! A profile, or a comparison, as plain text.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Write,
};

use runprint_model::v1::{ActivityKind, Association, Comparison, Difference, Profile, Scope};

use crate::{
    comment::wording::counted,
    destination::{Destination, Tag},
    escape::{cut, in_tree},
    gaps, names,
    record::{self, Actor, Contact, Record},
    tree::{self, Branch, Lines, Node},
};

/// A longer list of addresses or ports ends in a count.
const LISTED: usize = 4;

/// Who reached what, then what was only looked up, what outlived the job and what the
/// capture lacks. It holds no control character but the newline.
pub fn terminal_tree(profile: &Profile) -> String {
    let record = Record::new(profile);
    let contacts = record.contacts().into_iter().filter(|c| !c.claimed);
    let (substrate, workload): (Vec<_>, Vec<_>) = contacts.partition(|c| c.substrate);
    let mut sections = Vec::new();

    let reached: BTreeSet<_> = workload.iter().map(|c| &c.destination).collect();
    if reached.is_empty() {
        sections.push("The workload reached no outbound destination.\n".to_owned());
    } else {
        let reached = counted(reached.len(), " ", "destination");
        let title = format!("The workload reached {reached}:");
        sections.push(section(&title, contact_leaves(&workload)));
    }

    let lookups = profile.lookups.iter().map(|lookup| {
        let mut text = format!("? {}", Destination::new(&lookup.name));
        if lookup.scope() == Scope::Substrate {
            text.push_str("  (substrate)");
        }
        Leaf::new(&record.actor(lookup.lineage.as_ref()), text)
    });
    let survivors = profile
        .survivors
        .iter()
        .map(|lineage| Leaf::new(&record.actor(Some(lineage)), format!("pid {}", lineage.pid)));
    for (title, leaves) in [
        ("Looked up and never contacted:", sorted(lookups)),
        ("DNS and runner substrate:", contact_leaves(&substrate)),
        ("Still running when the job ended:", sorted(survivors)),
    ] {
        if !leaves.is_empty() {
            sections.push(section(title, leaves));
        }
    }

    let causes = gaps::causes(profile);
    let mut capture = String::from(if causes.is_empty() {
        "The capture is complete.\n"
    } else {
        "The capture is INCOMPLETE, so the job may have reached more:\n"
    });
    for cause in causes {
        let _ = writeln!(capture, "- {}", cause.text(in_tree));
    }
    sections.push(capture);
    sections.join("\n")
}

/// A job's text for one line of a terminal, cut if it is long.
pub fn terminal_name(text: &str) -> String {
    in_tree(&cut(text))
}

/// What differs, as a tree in which each leaf's line starts with `+` or `-`.
pub fn terminal_changes(comparison: &Comparison) -> String {
    let added = comparison.added.iter().chain(&comparison.added_substrate);
    let added = added.map(|it| Leaf::changed('+', it));
    let removed = comparison.removed.iter().map(|it| Leaf::changed('-', it));
    let mut leaves: Vec<_> = added.chain(removed).collect();
    leaves.sort_by(|a, b| tree::order(&a.path, &b.path));
    let mut text = String::new();
    let mut lines = Lines::new(&leaves);
    while let Some((prefix, node)) = lines.next_line() {
        let _ = match node {
            Node::Process { name, .. } => writeln!(text, "  {prefix}{}", in_tree(name)),
            Node::Leaf(leaf) => writeln!(text, "{} {prefix}{}", &leaf.text[..1], &leaf.text[1..]),
        };
    }
    text
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Leaf<'a> {
    path: Vec<&'a str>,
    text: String,
}

impl<'a> Leaf<'a> {
    fn new(actor: &Actor<'a>, mut text: String) -> Self {
        if let Some(package) = actor.package {
            let _ = write!(
                text,
                " · package {}",
                in_tree(&record::package_label(package))
            );
        }
        if let Some(step) = &actor.step {
            let _ = write!(text, " · step: {}", in_tree(step));
        }
        let path = actor.path().to_vec();
        Self { path, text }
    }

    /// Its text starts with the mark.
    fn changed(mark: char, difference: &'a Difference) -> Self {
        let mut text = mark.to_string();
        let Some(activity) = &difference.activity else {
            return Self {
                path: Vec::new(),
                text,
            };
        };
        let name = in_tree(&activity.destination);
        let _ = match activity.kind() {
            ActivityKind::Claimed => write!(text, "→ {name} (claimed, unverified)"),
            ActivityKind::LookedUp => write!(text, "? {name} (looked up, never contacted)"),
            ActivityKind::InstallScript => write!(text, "install script"),
            _ if name.is_empty() => write!(text, "→ {}", Destination::Unknown),
            _ => write!(text, "→ {name}"),
        };
        if activity.substrate {
            text.push_str(" (substrate)");
        }
        if difference.instance_metadata {
            let _ = write!(text, " {}", Tag::InstanceMetadata.text());
        }
        if !difference.ports.is_empty() {
            let _ = write!(text, "  port {}", list(difference.ports.iter()));
        }
        if let Some(package) = &activity.package {
            let _ = write!(
                text,
                " · package {}",
                in_tree(&record::package_label(package))
            );
        }
        if !difference.steps.is_empty() {
            let _ = write!(
                text,
                " · step: {}",
                list(difference.steps.iter().map(|it| in_tree(it)))
            );
        }
        let path = activity.chain.iter().map(String::as_str).collect();
        Self { path, text }
    }
}

impl Branch for Leaf<'_> {
    fn path(&self) -> &[&str] {
        &self.path
    }
}

fn sorted<'a>(leaves: impl Iterator<Item = Leaf<'a>>) -> Vec<Leaf<'a>> {
    leaves.collect::<BTreeSet<_>>().into_iter().collect()
}

/// One leaf for all that differs only in pid, address, port or protocol.
fn contact_leaves<'a>(contacts: &[Contact<'a>]) -> Vec<Leaf<'a>> {
    let mut groups: BTreeMap<_, Vec<&Contact>> = BTreeMap::new();
    for contact in contacts {
        let key = (
            &contact.destination,
            Leaf::new(&contact.actor, String::new()),
        );
        groups.entry(key).or_default().push(contact);
    }
    let leaves = groups.into_iter().map(|((destination, mut leaf), group)| {
        leaf.text.insert_str(0, &describe(destination, &group));
        leaf
    });
    leaves.collect()
}

fn describe(destination: &Destination, group: &[&Contact]) -> String {
    let associations = || group.iter().map(|contact| contact.association);
    let address = |association: &Association| Destination::new(&association.remote_address);
    let mut text = format!("→ {destination}");
    if let Some(tag) = group.iter().filter_map(|contact| contact.tag).max() {
        let _ = write!(text, " {}", Tag::text(tag));
    }

    let direct = associations().filter(|association| association.proxy_port == 0);
    let addresses = direct.map(address).filter(|address| address != destination);
    let mut details = vec![list(addresses.filter(|a| *a != Destination::Unknown))];
    let mut ports: BTreeMap<&str, Vec<u32>> = BTreeMap::new();
    for association in associations() {
        let protocol = ports.entry(&association.protocol).or_default();
        protocol.extend(association.remote_ports.iter().filter(|port| **port != 0));
    }
    for (protocol, ports) in ports {
        let detail = format!("{} {}", in_tree(protocol), list(ports.into_iter()));
        details.push(detail.trim().to_owned());
    }
    for detail in details.iter().filter(|detail| !detail.is_empty()) {
        let _ = write!(text, "  {detail}");
    }

    let relayed = associations().filter(|association| association.proxy_port != 0);
    let proxies = list(relayed.map(|a| format!("{} port {}", address(a), a.proxy_port)));
    if !proxies.is_empty() {
        let _ = write!(text, " · through proxy {proxies}");
    }
    let claims: BTreeSet<_> = associations().flat_map(record::claims).collect();
    for claim in claims {
        let _ = write!(text, " · claims to be {claim} (unverified)");
    }
    text
}

fn list<T: Ord + ToString>(items: impl Iterator<Item = T>) -> String {
    let items: BTreeSet<_> = items.collect();
    let shown: Vec<_> = items.iter().take(LISTED).map(T::to_string).collect();
    match items.len().saturating_sub(LISTED) {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

fn section(title: &str, mut leaves: Vec<Leaf>) -> String {
    leaves.sort_by(|a, b| tree::order(&a.path, &b.path));
    let mut text = format!("{title}\n");
    let mut lines = Lines::new(&leaves);
    while let Some((prefix, node)) = lines.next_line() {
        let _ = match node {
            Node::Process { name: "", .. } => writeln!(text, "{prefix}{}", names::UNKNOWN_PROCESS),
            Node::Process { name, .. } => writeln!(text, "{prefix}{}", in_tree(name)),
            Node::Leaf(leaf) => writeln!(text, "{prefix}{}", leaf.text),
        };
    }
    text
}
