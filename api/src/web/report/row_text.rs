//! One row of a report: its destination, and what stands behind it in words.

use std::collections::{BTreeMap, BTreeSet};

use maud::{Markup, html};
use runprint_diff::Status;
use runprint_model::{
    activity::{Activity, What},
    actor::package_label,
    destination::Destination,
    v1::NameSource,
};
use runprint_render::report::Row;

use super::Sheet;
use crate::web::{Repo, Text, text::duration};

/// The rest of a longer list is folded away.
const LISTED: usize = 8;

/// All of a row that is shown, and so all that a filter can match.
pub struct RowText {
    name: String,
    /// Each with its class.
    badges: Vec<(&'static str, &'static str)>,
    packages: Vec<String>,
    details: Vec<String>,
    /// What did not fit the details' lists.
    more: Vec<String>,
}

fn defanged(recorded: &str) -> String {
    Destination::new(recorded).defanged()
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

impl RowText {
    /// A row of another profile has no time, since its clock is another job's.
    pub fn of(sheet: &Sheet, row: &Row) -> Self {
        let (status, tag, badge) = (row.status(), row.tag(), row.kind().badge);
        let warning = |is_due| if is_due { "warn" } else { "" };
        let badges = [
            (status == Status::New).then_some(("added", "added")),
            (status == Status::Unaccepted)
                .then_some(("warn", "also on the base branch, not accepted")),
            (status == Status::Gone).then_some(("removed", "removed")),
            (!badge.is_empty()).then_some((warning(row.is_claimed()), badge)),
            tag.map(|tag| (warning(row.is_metadata()), tag.text())),
            (row.is_substrate() && tag.is_none()).then_some(("", "background")),
        ];
        let mut text = Self {
            name: row.defanged(),
            badges: badges.into_iter().flatten().collect(),
            packages: row.packages().into_iter().map(package_label).collect(),
            details: Vec::new(),
            more: Vec::new(),
        };
        text.add_endpoints(row);
        let mut particulars = row.particulars();
        text.list("", std::mem::take(&mut particulars.paths).into_iter());
        text.details
            .extend(particulars.phrases(LISTED, str::to_owned));
        let lineages = || row.sources().filter_map(|it| it.actor.lineage);
        text.list("pid", lineages().map(|l| l.pid).filter(|pid| *pid != 0));
        if lineages().any(|lineage| !lineage.recorded) {
            text.details.push("ancestry incomplete".to_owned());
        }
        text.add_names(row);
        let moved_from = row.entries()[0].moved_from;
        text.details
            .extend(moved_from.map(|commit| format!("moved from {commit}")));
        let own = row
            .entries()
            .iter()
            .filter(|it| std::ptr::eq(it.profile, sheet.profile));
        if let Some(at) = own
            .clone()
            .filter_map(|it| sheet.elapsed(it.activity.time()))
            .min()
        {
            text.details.push(format!("at {}", duration(at)));
        }
        if own.count() == 0 && status == Status::New {
            let runs = row
                .entries()
                .iter()
                .filter_map(|it| it.profile.run.as_ref());
            text.list("only in attempt", runs.map(|run| run.run_attempt));
        }
        if let Status::Known { runs, of } = status
            && runs < of
        {
            text.details
                .push(format!("in {runs} of the last {of} runs"));
        }
        text
    }

    fn add_endpoints(&mut self, row: &Row) {
        let associations = || row.sources().filter_map(Activity::association);
        let direct = associations().filter(|a| a.proxy_port == 0 && !a.remote_address.is_empty());
        let answered = row.sources().flat_map(|it| match it.what {
            What::LookedUp { lookup, .. } => &lookup.addresses[..],
            _ => &[],
        });
        let addresses = direct.map(|a| &a.remote_address).chain(answered);
        let own = self.name.clone();
        self.list("", addresses.map(|a| defanged(a)).filter(|a| *a != own));
        let mut ports = BTreeMap::<&str, Vec<u32>>::new();
        for entry in row.entries() {
            let association = entry.activity.association();
            if let Some(association) = association.filter(|it| !it.protocol.is_empty()) {
                ports
                    .entry(&association.protocol)
                    .or_default()
                    .extend(entry.ports());
            }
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
        let sources: BTreeSet<_> = row.sources().filter_map(Activity::name_source).collect();
        self.details
            .extend(sources.into_iter().map(|it| origin(it).to_owned()));
        let is_named = matches!(row.destination(), Some(Destination::Host(_)));
        if row.kind().is_contact() && !(is_named || row.is_claimed() || row.is_substrate()) {
            self.details.push("no lookup gave it a name".to_owned());
        }
        let others = row.sources().flat_map(Activity::other_names);
        self.list("also recorded:", others.map(|name| name.defanged()));
        let claims = row.sources().flat_map(Activity::claimed_names);
        self.list("claims to be", claims.map(|name| name.defanged()));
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

    pub fn badges(&self) -> impl Iterator<Item = &str> {
        self.badges.iter().map(|(_, text)| *text)
    }

    pub fn words(&self) -> impl Iterator<Item = &str> {
        let rest = self.packages.iter().chain(&self.details).chain(&self.more);
        let name = [self.name.as_str()].into_iter();
        name.chain(self.badges()).chain(rest.map(String::as_str))
    }

    pub fn title(&self) -> Markup {
        html! {
            span .what data-words {
                span .host { (Text(&self.name)) }
                @for (class, text) in &self.badges { " " span .badge.(class) { (text) } }
                @for package in &self.packages { " " span .package { (Text(package)) } }
            }
        }
    }

    /// In a long list they are one text, since each element costs a browser time.
    pub fn details(&self, is_in_long_list: bool) -> Markup {
        html! {
            div .facts data-words {
                @if is_in_long_list {
                    (Text(&self.details.join(" · ")))
                } @else {
                    @for detail in &self.details { span { (Text(detail)) } " " }
                }
            }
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
    /// The repository in which the visitor can look the row's object up.
    pub(super) fn history_of(&self, row: &Row) -> Option<&Repo> {
        let is_searchable = |it: &Destination| *it != Destination::Unknown && !self.masks.hides(it);
        let repo = self.loaded.repo.as_ref();
        repo.filter(|_| row.kind().is_access() || row.destination().is_some_and(is_searchable))
    }

    /// The host itself is never a link.
    pub(super) fn history_link(&self, row: &Row) -> Markup {
        let Some((repo, site)) = self.history_of(row).zip(self.site) else {
            return html! {};
        };
        let route = format!("/repos/{}/history", repo.name);
        html! { a .history href=(site.link(&route, &[(row.kind().key, &row.object())])) { "History" } }
    }
}
