//! What a reviewer needs to follow a finding up, and what is never compared.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::{activity::Activity, v1};

/// Of any number of activities. All of it but the ways is a job's text.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Particulars {
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub paths: BTreeSet<String>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub ways: BTreeSet<String>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub writers: BTreeSet<String>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub scripts: BTreeSet<String>,
}

impl From<&v1::Activity> for Particulars {
    fn from(activity: &v1::Activity) -> Self {
        let list = |text: &String| {
            Some(text.clone())
                .into_iter()
                .filter(|it| !it.is_empty())
                .collect()
        };
        Self {
            paths: list(&activity.path),
            ways: BTreeSet::new(),
            writers: list(&activity.writer),
            scripts: list(&activity.script),
        }
    }
}

impl Particulars {
    pub fn of<'s, 'a: 's>(activities: impl IntoIterator<Item = &'s Activity<'a>>) -> Self {
        let mut all = Self::default();
        activities.into_iter().for_each(|it| all.add(it));
        all
    }

    pub fn add(&mut self, activity: &Activity) {
        let path = Some(activity.path()).filter(|it| !it.is_empty());
        self.paths.extend(path.map(str::to_owned));
        self.ways.extend(activity.way());
        self.writers.extend(activity.writer_label());
        self.scripts.extend(activity.actor.script_label());
    }

    pub fn merge(&mut self, other: &Self) {
        for (own, more) in self.lists().into_iter().zip(other.clone().lists()) {
            own.append(more);
        }
    }

    pub fn lists(&mut self) -> [&mut BTreeSet<String>; 4] {
        [
            &mut self.paths,
            &mut self.ways,
            &mut self.writers,
            &mut self.scripts,
        ]
    }

    /// Such as `tried` and `written by curl`, with at most `most` of each list.
    pub fn phrases(&self, most: usize, inert: impl Fn(&str) -> String) -> Vec<String> {
        let phrase = |label: &str, all: &BTreeSet<String>| {
            let shown: Vec<_> = all.iter().take(most).map(|it| inert(it)).collect();
            let more = if all.len() > most { " and more" } else { "" };
            (!all.is_empty()).then(|| format!("{label}{}{more}", shown.join(", ")))
        };
        // A marker from outside may have any text here, and ours are plain words.
        let is_plain = |way: &&String| way.bytes().all(|it| it.is_ascii_lowercase() || it == b' ');
        let ways: Vec<_> = self
            .ways
            .iter()
            .filter(is_plain)
            .map(String::as_str)
            .collect();
        let phrases = [
            phrase("", &self.paths),
            (!ways.is_empty()).then(|| ways.join(", ")),
            phrase("written by ", &self.writers),
            phrase("under ", &self.scripts),
        ];
        phrases.into_iter().flatten().collect()
    }
}
