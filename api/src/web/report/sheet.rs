//! A report, and what its sections share.

use std::sync::LazyLock;

use maud::{Markup, html};
use runprint_diff::Diff;
use runprint_model::{
    Timestamp,
    capture::causes,
    time::milliseconds,
    v1::{Profile, Run},
};
use runprint_render::{Masks, Public, report::Report};

use super::load::Loaded;
use crate::{
    web::{Site, View},
    work::Wanted,
};

/// A report and all that its sections need.
pub struct Sheet<'a> {
    /// `None` for a report in a file, which links to nothing of ours.
    pub site: Option<&'a Site>,
    pub masks: &'a Masks,
    /// Long lists end early without it.
    pub wanted: &'a Wanted,
    pub loaded: &'a Public<Loaded>,
    pub profile: &'a Profile,
    pub run: &'a Run,
    pub report: Report<'a>,
    pub gaps: Vec<String>,
}

pub fn permalink(site: &Site, run_id: u64, profile_id: &str) -> String {
    site.link(
        &format!("/public/runs/{run_id}"),
        &[("profile", profile_id)],
    )
}

impl Sheet<'_> {
    /// How far into the job something was.
    pub fn elapsed(&self, at: Option<Timestamp>) -> Option<i64> {
        Some((milliseconds(at)? - milliseconds(self.profile.started_at)?).max(0))
    }

    pub fn is_public(&self) -> bool {
        let repo = self.loaded.repo.as_ref();
        repo.is_some_and(|repo| repo.view == View::Public)
    }

    /// Only on our own GitHub: a job's word on where it ran must not become a link.
    pub fn on_github(&self, path: &str) -> Option<String> {
        let (repo, endpoints) = (self.loaded.repo.as_ref()?, self.site?.github()?.endpoints());
        let url = format!("{}/{}/{path}", endpoints.web_url(), repo.name);
        (repo.id.host == endpoints.host()).then_some(url)
    }

    pub fn commit(&self, sha: &str) -> Markup {
        let Ok(commit) = sha.parse::<runprint_model::CommitSha>() else {
            return html! { "unknown" };
        };
        let url = self.on_github(&format!("commit/{}", commit.as_str()));
        linked(url, &html! { code { (commit.short()) } })
    }
}

impl<'a> Sheet<'a> {
    pub fn new(
        site: Option<&'a Site>,
        (loaded, masks): (&'a Public<Loaded>, &'a Masks),
        diff: Diff<'a>,
        wanted: &'a Wanted,
    ) -> Self {
        static UNKNOWN: LazyLock<Run> = LazyLock::new(Run::default);
        let profile = loaded.profile();
        let gaps = causes([profile]).into_iter();
        Self {
            site,
            masks,
            wanted,
            loaded,
            profile,
            run: profile.run.as_ref().unwrap_or(&UNKNOWN),
            report: Report::new(diff, profile),
            gaps: gaps.map(|cause| cause.text(str::to_owned)).collect(),
        }
    }

    pub fn permalink(&self, run_id: u64, profile_id: &str) -> Option<String> {
        Some(permalink(self.site?, run_id, profile_id))
    }
}

pub fn linked(url: Option<String>, label: &Markup) -> Markup {
    html! { @if let Some(url) = url { a href=(url) { (label) } } @else { (label) } }
}
