//! A search over a visitor's shelves, and how its answer is written.
//!
//! In a public view, a search for a masked host gives exactly what a search for a host that
//! nobody reached does. So no count or page token comes straight from the store.

use maud::{Markup, html};
use runprint_github::RepoName;
use runprint_model::{
    actor::package_label,
    destination::Destination,
    kind::Kind,
    particulars::Particulars,
    search::{Criteria, DestinationPattern},
    time::milliseconds,
    v1::{Activity, ActivityKind, Coverage, Identity, Occurrence, Sighting},
};
use runprint_render::{Masks, Public};

use super::{
    question::{Period, Question},
    shelf::Shelf,
};
use crate::web::{
    Failure, Host, Site, Text, Visitor,
    report::permalink,
    text::{Time, counted},
};

const MAX_SHOWN: usize = 200;
/// Of the store's pages, when masks take rows out of them.
const MAX_PAGES: usize = 20;
const PAGE_ROWS: u32 = 250;

#[derive(Default)]
pub struct Findings {
    pub sightings: Vec<Public<Sighting>>,
    /// There are more.
    pub is_cut: bool,
    has_masks: bool,
    coverage: Coverage,
}

/// Whether all that the criteria can match is masked.
pub fn asks_for_masked(masks: &Masks, criteria: &Criteria) -> bool {
    let is_hidden = |it: &DestinationPattern| it.root().is_some_and(|root| masks.hides(&root));
    let is_masked = |text: &String| masks.text(text) != *text;
    (!criteria.destinations.is_empty() && criteria.destinations.iter().all(is_hidden))
        || criteria
            .access
            .as_ref()
            .is_some_and(|it| is_masked(&it.text))
}

/// `None` if it was found by what is masked.
fn masked(masks: &Masks, criteria: &Criteria, sighting: Sighting) -> Option<Public<Sighting>> {
    let activity = sighting.activity.as_ref()?;
    let matched = match activity.address.as_str() {
        "" => &activity.destination,
        address => address,
    };
    let is_hidden =
        !criteria.destinations.is_empty() && masks.hides(&Destination::from_shown(matched));
    (!is_hidden).then(|| Public::new(sighting, masks))
}

impl Findings {
    pub async fn search(
        visitor: &Visitor,
        shelves: &[Shelf],
        criteria: &Criteria,
        period: Period,
    ) -> Result<Self, Failure> {
        let (site, mut found) = (visitor.site(), Self::default());
        let scopes: Vec<_> = shelves.iter().map(|it| it.scope_during(period)).collect();
        found.coverage = site.store().coverage(&scopes, criteria).await?;
        for (shelf, scope) in shelves.iter().zip(scopes) {
            let masks = visitor.masks(shelf.view);
            found.has_masks |= !masks.is_empty();
            if asks_for_masked(masks, criteria) {
                continue;
            }
            let (mut after, enough) = (None, found.sightings.len() + MAX_SHOWN);
            for _ in 0..MAX_PAGES {
                let page = site
                    .store()
                    .search(&scope, criteria, after.as_ref(), PAGE_ROWS)
                    .await?;
                let shown = page
                    .items
                    .into_iter()
                    .filter_map(|row| masked(masks, criteria, row));
                found.sightings.extend(shown);
                after = page.next;
                if after.is_none() || found.sightings.len() > enough {
                    break;
                }
            }
            found.is_cut |= after.is_some();
        }
        // The store's order would tell where a masked name stands among the others.
        found.sightings.sort_by_cached_key(|row| {
            let did = row.activity.clone().unwrap_or_default();
            let first = row
                .first_seen
                .as_ref()
                .and_then(|first| milliseconds(first.time));
            (
                did.destination,
                first,
                row.repository.clone(),
                row.job.clone(),
                did.chain,
            )
        });
        found.is_cut |= found.sightings.len() > MAX_SHOWN;
        found.sightings.truncate(MAX_SHOWN);
        Ok(found)
    }

    /// What was searched, without which an empty answer means nothing.
    pub fn coverage(&self) -> Markup {
        let it = &self.coverage;
        let ends = milliseconds(it.oldest_job_at).zip(milliseconds(it.newest_job_at));
        html! {
            div #coverage .notice.warn[!it.blind_spots.is_empty()] {
                p {
                    "Searched " (counted(it.searched_jobs.try_into().unwrap_or(usize::MAX), "job"))
                    @if let Some((oldest, newest)) = ends { ", from " (Time(oldest)) " to " (Time(newest)) }
                    ". "
                    @match milliseconds(it.folded_until).filter(|_| it.blind_spots.is_empty()) {
                        Some(until) => { "No blind spot in what agents had delivered by " (Time(until)) "." },
                        None => strong { "Blind spots:" },
                    }
                }
                @if !it.blind_spots.is_empty() { ul { @for spot in &it.blind_spots { li { (spot.description) } } } }
                @if self.has_masks { p { "Masked hosts are found only for a repository's members." } }
            }
        }
    }

    /// With the question, each sighting leads to the history that lists its jobs.
    pub fn list(&self, site: &Site, asked: Option<(&Question, &Criteria)>) -> Markup {
        let history = |row: &Sighting| asked.and_then(|it| history_link(site, it, row));
        html! {
            div .card {
                ul #sightings .rows { @for row in &self.sightings { (sighting(site, row, history(row))) } }
                @if self.sightings.is_empty() { p .empty { "No job that was searched has a match." } }
            }
            @if self.is_cut {
                p #cut .notice.warn { "There are more. Narrow the search, or use " code { "runprint search" } "." }
            }
        }
    }
}

/// Says so unless GitHub has confirmed the job.
pub fn identity(identity: Identity) -> Markup {
    let doubt = match identity {
        Identity::Confirmed => return html! {},
        Identity::Imported => "imported",
        Identity::Refuted => "refuted",
        Identity::Conflicting => "conflicting",
        Identity::Unconfirmed | Identity::Unspecified => "unconfirmed",
    };
    html! { " " span .badge { (doubt) } }
}

/// A commit, and the pull request or branch that it ran for.
pub fn origin(commit: &str, pull_request: u64, git_ref: &str) -> Markup {
    let short: String = commit.chars().take(7).collect();
    let branch = git_ref.strip_prefix("refs/heads/").unwrap_or(git_ref);
    html! {
        @if !short.is_empty() { code { (Text(&short)) } }
        @if pull_request != 0 { " in\u{a0}#" (pull_request) } @else if !branch.is_empty() { " on " (Text(branch)) }
    }
}

pub fn occurrence(site: &Site, seen: &Occurrence) -> Markup {
    html! {
        a href=(permalink(site, seen.run_id, &seen.profile_id)) {
            @if let Some(time) = milliseconds(seen.time) { (Time(time)) } @else { "report" }
        }
        " " (origin(&seen.commit_sha, seen.pull_request, &seen.git_ref)) (identity(seen.identity()))
    }
}

/// The same question in the sighting's repository. Of a domain or a range, it takes its own host.
fn history_link(site: &Site, asked: (&Question, &Criteria), row: &Sighting) -> Option<String> {
    let (mut question, criteria) = (asked.0.clone(), asked.1);
    let (name, did) = (
        row.repository.parse::<RepoName>().ok()?,
        row.activity.as_ref()?,
    );
    let matched = if did.address.is_empty() {
        &did.destination
    } else {
        &did.address
    };
    if let [asked, others @ ..] = &criteria.destinations[..]
        && let Ok(own) = matched.parse::<DestinationPattern>()
        && own
            .pattern
            .exact()
            .is_some_and(|it| it.to_string() == *matched)
    {
        let port = asked.port.filter(|_| others.is_empty());
        question.hosts.clear();
        question.destination = DestinationPattern { port, ..own }.to_string();
    }
    Some(site.link(&format!("/repos/{name}/history"), &question.query()))
}

fn sighting(site: &Site, row: &Public<Sighting>, history: Option<String>) -> Markup {
    let unknown = Activity::default();
    let did = row.activity.as_ref().unwrap_or(&unknown);
    let jobs =
        html! { @if row.count_is_capped { "over " } (counted(row.profile_count as usize, "job")) };
    html! {
        li {
            div .line {
                span {
                    @if !did.destination.is_empty() { (Host(&Destination::from_shown(&did.destination))) }
                    @else if Kind::of(did.kind()).is_of_process() { span .host { (Text(if did.name.is_empty() { &did.program } else { &did.name })) } }
                    @if !did.address.is_empty() { " at " (Host(&Destination::new(&did.address))) }
                    @let badge = Kind::of(did.kind()).badge;
                    @if !badge.is_empty() { " " span .badge.warn[did.kind() == ActivityKind::Claimed] { (badge) } }
                    @if did.substrate { " " span .badge { "background" } }
                    @if let Some(package) = &did.package { " " span .package { (Text(&package_label(package))) } }
                }
                @if let Some(link) = history { a .when href=(link) { (jobs) } } @else { span .when { (jobs) } }
            }
            div .path {
                span .where { (Text(&row.repository)) " · " (Text(&row.workflow)) " / " (Text(&row.job)) } " "
                span .processes { @for name in &did.chain { span { (Text(name)) } " " } }
            }
            div .facts {
                @for phrase in Particulars::from(did).phrases(1, str::to_owned) { span { (Text(&phrase)) } " " }
                @if !did.commit_sha.is_empty() { span { "commit " code { (Text(&did.commit_sha)) } } " " }
                @for port in &row.ports { span { "port " (port) } " " }
                @if let Some(first) = &row.first_seen { span { @if row.profile_count > 1 { "first " } @else { "seen " } (occurrence(site, first)) } " " }
                @if let Some(last) = row.last_seen.as_ref().filter(|_| row.last_seen != row.first_seen) {
                    span { "last " (occurrence(site, last)) }
                }
            }
        }
    }
}
