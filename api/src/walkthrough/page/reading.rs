//! One visitor's view of one revision, and the address that asks for it.

use std::collections::BTreeMap;

use runprint_render::Public;
use runprint_walkthrough::{Account, Seen, page_route};
use serde::Deserialize;

use super::{budget::Budget, placement::Threads};
use crate::{
    walkthrough::load::Loaded,
    web::{Failure, Repo, Visitor},
    work::Wanted,
};

#[derive(Deserialize)]
pub struct Address {
    pub owner: String,
    pub name: String,
    pub number: String,
    #[serde(default)]
    pub digest: String,
}

impl Address {
    pub async fn open(&self, visitor: &Visitor) -> Result<(Repo, u64), Failure> {
        let number = self.number.parse().map_err(|_| Failure::NotFound)?;
        let repo = visitor
            .repository(&format!("{}/{}", self.owner, self.name))
            .await?;
        Ok((repo, number))
    }
}

/// Which part of which revision. Forms post to their page's own address, so they have it too.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Selection {
    pub revision: String,
    /// `files` for the diff by file.
    pub view: String,
    /// In that view, this path alone.
    pub file: String,
}

impl Selection {
    pub fn is_files(&self) -> bool {
        self.view == "files"
    }

    /// It names the revision only if that is an earlier one, so that a reload shows the newest.
    pub fn link(&self, visitor: &Visitor, loaded: &Loaded) -> String {
        self.address(visitor, loaded, !loaded.is_default)
    }

    pub fn address(&self, visitor: &Visitor, loaded: &Loaded, is_pinned: bool) -> String {
        let revision = if is_pinned {
            loaded.walkthrough.head_sha.as_str()
        } else {
            ""
        };
        let query = [
            ("revision", revision),
            ("view", &self.view),
            ("file", &self.file),
        ];
        visitor.site().link(&loaded.route(), &query)
    }
}

/// One visitor's view of one revision.
pub struct Reading<'a> {
    pub visitor: &'a Visitor,
    pub loaded: &'a Public<Loaded>,
    pub selection: &'a Selection,
    pub account: &'a Account<'a>,
    pub seen: Seen,
    /// By block id, whose marks the gate would count.
    pub approvals: BTreeMap<&'a str, Vec<String>>,
    pub threads: Threads<'a>,
    pub can_write: bool,
    pub budget: Budget,
    /// Long lists end early without it.
    pub wanted: &'a Wanted,
    /// When the newest comment on the page was submitted.
    pub as_of: i64,
}

impl Reading<'_> {
    pub fn can_act(&self) -> bool {
        self.visitor.user().is_some() && !self.loaded.is_frozen()
    }

    pub fn link(&self, view: &str, file: &str) -> String {
        let (view, file) = (view.to_owned(), file.to_owned());
        Selection {
            view,
            file,
            ..Selection::default()
        }
        .link(self.visitor, self.loaded)
    }

    pub fn on_github(&self, below: &str) -> Option<String> {
        let site = self.visitor.site().github()?.endpoints().web_url();
        Some(format!("{site}/{}/{below}", self.loaded.repo.name))
    }
}

pub fn attachment_route(loaded: &Loaded, digest: &str) -> String {
    let page = page_route(loaded.repo.name.as_str(), loaded.pull.number);
    format!("{page}/attachments/{digest}")
}
