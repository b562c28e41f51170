//! One row of a report: its destination, and what stands behind it in words.

use std::collections::{BTreeMap, BTreeSet};

use maud::{Markup, html};
use runprint_model::v1::{NameSource, RemoteName};
use runprint_review::report::{Kind, Mark, Row, defanged};

use super::Sheet;
use crate::web::{Repo, Text, text::duration};

/// The rest of a longer list is folded away.
const LISTED: usize = 8;

/// All of a row that is shown, and so all that a filter can match.
pub struct Facts {
    name: String,
    /// Each with its class.
    badges: Vec<(&'static str, &'static str)>,
    packages: Vec<String>,
    details: Vec<String>,
    /// What did not fit the details' lists.
    more: Vec<String>,
}

fn origin(source: NameSource) -> &'static str {
    match source {
        NameSource::ProcessLookup => "name from its own DNS lookup",
        NameSource::JobLookup => "name from another process's DNS lookup",
        NameSource::HostResolver => "name from the host's resolver",
        NameSource::HostsFile => "name from the hosts file",
        NameSource::TrustedProxy => "name from its request to the proxy",
        NameSource::TlsSni => "name only from its TLS handshake",
        NameSource::HttpHost => "name only from its HTTP Host header",
        NameSource::ProxyRequest => "name only from its request to an unknown proxy",
        NameSource::Unspecified => "name of unstated origin",
    }
}

impl Facts {
    /// A removed row has no time, since its clock is another job's.
    pub fn of(sheet: &Sheet, row: &Row) -> Self {
        let badges = [
            (row.mark == Mark::Added).then_some(("added", "added")),
            (row.mark == Mark::Removed).then_some(("removed", "removed")),
            (row.kind == Kind::Claim).then_some(("warn", "claimed")),
            (row.kind == Kind::Lookup).then_some(("", "only looked up")),
            (row.tag()).map(|tag| (if row.is_metadata() { "warn" } else { "" }, tag)),
            (row.substrate && row.tag().is_none()).then_some(("", "substrate")),
        ];
        let mut facts = Self {
            name: row.defanged(),
            badges: badges.into_iter().flatten().collect(),
            packages: row.packages.iter().cloned().collect(),
            details: Vec::new(),
            more: Vec::new(),
        };
        facts.add_endpoints(row);
        let lineages = row.associations.iter().map(|a| &a.lineage);
        let lineages = || {
            lineages
                .clone()
                .chain(row.lookups.iter().map(|l| &l.lineage))
                .flatten()
        };
        facts.list("pid", lineages().map(|l| l.pid).filter(|pid| *pid != 0));
        if lineages().any(|lineage| !lineage.recorded) {
            facts.details.push("ancestry incomplete".to_owned());
        }
        facts.add_names(row);
        if let Some(at) = sheet.first_time(row).filter(|_| row.mark != Mark::Removed) {
            facts.details.push(format!("at {}", duration(at)));
        }
        facts
    }

    fn add_endpoints(&mut self, row: &Row) {
        let associations = || row.associations.iter();
        let direct = associations().filter(|a| a.proxy_port == 0 && !a.remote_address.is_empty());
        let answered = row.lookups.iter().flat_map(|lookup| &lookup.addresses);
        let addresses = direct.map(|a| &a.remote_address).chain(answered);
        let own = self.name.clone();
        self.list("", addresses.map(|a| defanged(a)).filter(|a| *a != own));
        let mut ports = BTreeMap::<&str, Vec<u32>>::new();
        for association in associations().filter(|a| !a.protocol.is_empty()) {
            let known = association.remote_ports.iter().filter(|port| **port != 0);
            ports
                .entry(&association.protocol)
                .or_default()
                .extend(known);
        }
        for (protocol, ports) in ports {
            if ports.is_empty() {
                self.details.push(protocol.to_owned());
            }
            self.list(protocol, ports.into_iter());
        }
        let relayed = associations().filter(|a| a.proxy_port != 0);
        let proxies =
            relayed.map(|a| format!("{} port {}", defanged(&a.remote_address), a.proxy_port));
        self.list("through proxy", proxies);
    }

    fn add_names(&mut self, row: &Row) {
        let spelled = |name: &RemoteName| (defanged(&name.name), name.source());
        let backed = row
            .associations
            .iter()
            .flat_map(|a| &a.remote_names)
            .map(spelled);
        let claimed = row
            .associations
            .iter()
            .flat_map(|a| &a.claimed_names)
            .map(spelled);
        let (backed, also): (Vec<_>, Vec<_>) = backed.partition(|(name, _)| *name == self.name);
        let (claimed, claims): (Vec<_>, Vec<_>) = claimed.partition(|(name, _)| *name == self.name);
        let own = if row.kind == Kind::Claim {
            claimed
        } else {
            backed
        };
        let sources: BTreeSet<_> = own.into_iter().map(|(_, source)| source).collect();
        self.details
            .extend(sources.into_iter().map(|source| origin(source).to_owned()));
        if row.kind == Kind::Contact {
            if !row.is_named() && !row.substrate {
                self.details.push("no lookup gave it a name".to_owned());
            }
            self.list("also recorded:", also.into_iter().map(|(name, _)| name));
            self.list("claims to be", claims.into_iter().map(|(name, _)| name));
        }
    }

    fn list<T: Ord + ToString>(&mut self, label: &str, items: impl Iterator<Item = T>) {
        let items: BTreeSet<_> = items.collect();
        let items: Vec<_> = items.iter().map(T::to_string).collect();
        let (shown, rest) = items.split_at(items.len().min(LISTED));
        let spell = |items: &[String]| format!("{label} {}", items.join(", ")).trim().to_owned();
        if !rest.is_empty() {
            self.details
                .push(format!("{} and {} more", spell(shown), rest.len()));
            self.more.push(spell(rest));
        } else if !shown.is_empty() {
            self.details.push(spell(shown));
        }
    }

    pub fn words(&self) -> impl Iterator<Item = &str> {
        let badges = self.badges.iter().map(|(_, text)| *text);
        let rest = self.packages.iter().chain(&self.details).chain(&self.more);
        let name = [self.name.as_str()].into_iter();
        name.chain(badges).chain(rest.map(String::as_str))
    }

    pub fn title(&self) -> Markup {
        html! {
            span .what data-words {
                span .host { (self.name) }
                @for (class, text) in &self.badges { " " span .badge.(class) { (text) } }
                @for package in &self.packages { " " span .package { (Text(package)) } }
            }
        }
    }

    pub fn details(&self) -> Markup {
        html! {
            div .facts data-words { @for detail in &self.details { span { (Text(detail)) } " " } }
            @if !self.more.is_empty() {
                details .more {
                    summary { "Show the rest" }
                    @for rest in &self.more { p data-words { (Text(rest)) } }
                }
            }
        }
    }
}

impl Sheet<'_> {
    /// How far into the job the row's first contact or lookup was.
    pub(super) fn first_time(&self, row: &Row) -> Option<i64> {
        let contacts = row.associations.iter().map(|a| a.first_contact_at);
        let times = contacts.chain(row.lookups.iter().map(|l| l.first_asked_at));
        times.filter_map(|at| self.elapsed(at)).min()
    }

    /// The repository in which the visitor can look the row's destination up.
    pub(super) fn history_of(&self, row: &Row) -> Option<&Repo> {
        let masks = self.site.masks();
        let is_masked = self.is_public() && !masks.is_empty() && masks.hides(&row.destination());
        let repo = self.loaded.repo.as_ref();
        repo.filter(|_| row.is_known() && !is_masked)
    }

    /// The host itself is never a link.
    pub(super) fn history_link(&self, row: &Row) -> Markup {
        let Some(repo) = self.history_of(row) else {
            return html! {};
        };
        let route = format!("/repos/{}/history", repo.name);
        html! { a .history href=(self.site.link(&route, &[("destination", &row.destination())])) { "History" } }
    }
}
