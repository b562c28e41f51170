//! The promise about alerts: none is lost, none is doubled, and the webhook gets each in order.

use std::collections::{BTreeMap, BTreeSet};

use runprint_model::v1::{Alert, AlertEvent, alert_event::Change};
use runprint_rig::inbox::Inbox;
use runprint_store::{Store, StoreError, search::Repositories};

use crate::outcome::Outcome;

/// Scheduled jobs of several repositories reach each.
pub const NEW_HOSTS: [&str; 2] = ["new-a.test", "new-b.test"];

#[derive(Debug, Clone)]
pub struct Alerts {
    stored: Vec<Alert>,
    events: Vec<AlertEvent>,
    /// The ids of the events that the webhook got.
    delivered: Vec<String>,
}

impl Alerts {
    pub async fn gather(store: &Store, webhook: &Inbox) -> Result<Self, StoreError> {
        let (mut stored, mut events, mut after) = (Vec::new(), Vec::new(), 0);
        for listed in store.alerts(&Repositories::All, true, None, 1000).await?.0 {
            stored.extend(store.alert(&listed.id, &Repositories::All).await?);
        }
        while let Some((number, event)) = store.next_alert_event(after).await? {
            events.push(event);
            after = number;
        }
        let posts = webhook.posts().into_iter();
        let delivered = posts.filter_map(|it| Some(it.json()["id"].as_str()?.to_owned()));
        Ok(Self {
            stored,
            events,
            delivered: delivered.collect(),
        })
    }

    pub fn summary(&self) -> String {
        let jobs: usize = self.stored.iter().map(|it| it.jobs.len()).sum();
        let (alerts, events, posts) = (self.stored.len(), self.events.len(), self.delivered.len());
        format!("{alerts} alerts of {jobs} jobs, with {events} events in {posts} posts")
    }
}

pub fn violations(outcome: &Outcome) -> Vec<String> {
    let (alerts, mut found) = (&outcome.alerts, Vec::new());
    let mut ids_by_host = BTreeMap::<_, BTreeSet<_>>::new();
    let whole = outcome.profiles.values();
    for profile in whole.filter(|it| runprint_model::capture::is_complete(it)) {
        let mut names = profile.associations.iter().flat_map(|it| &it.remote_names);
        let Some(host) = names.find(|it| NEW_HOSTS.contains(&&*it.name)) else {
            continue;
        };
        let listings = alerts.stored.iter().flat_map(|alert| {
            let own = alert.jobs.iter().filter(|it| it.profile_id == profile.id);
            own.map(|_| &alert.id)
        });
        match listings.collect::<Vec<_>>()[..] {
            [id] => drop(ids_by_host.entry(&host.name).or_default().insert(id)),
            ref ids => found.push(format!("{} is in {} alerts", profile.id, ids.len())),
        }
    }
    if ids_by_host.is_empty() || ids_by_host.values().any(|ids| ids.len() > 1) {
        found.push(format!("each host must have one: {ids_by_host:?}"));
    }
    for id in ids_by_host.into_values().flatten() {
        let own = alerts.events.iter().filter(|it| it.alert_id == *id);
        let openings = own.filter(|it| it.change() == Change::Opened).count();
        if openings != 1 {
            found.push(format!("{id} was opened {openings} times"));
        }
    }
    // An event is sent again if its sender died before noting it, and never after a later one.
    let mut delivered = alerts.delivered.clone();
    delivered.dedup();
    if !delivered.iter().eq(alerts.events.iter().map(|it| &it.id)) {
        found.push(format!(
            "the webhook got {delivered:?}: {}",
            alerts.summary()
        ));
    }
    found.iter().map(|it| format!("alerts: {it}")).collect()
}
