//! The jobs that a visitor may list and search, as the store's queries take them.

use std::collections::BTreeMap;

use futures::{StreamExt, stream};
use runprint_github::RepoName;
use runprint_model::{
    grant::covers,
    v1::{ProfileSummary, Run},
};
use runprint_render::Public;
use runprint_store::{
    RepoId,
    search::{Repositories, Scope},
};

use super::question::Period;
use crate::{
    access::Reader,
    web::{Failure, View, Visitor},
};

/// GitHub is asked about each.
const MAX_REPOSITORIES: usize = 100;
const MAX_NAMES: usize = 20_000;
const ASKED_AT_ONCE: usize = 16;

/// Repositories that the visitor sees in the same way.
pub struct Shelf {
    pub repositories: Repositories,
    pub view: View,
}

impl Shelf {
    pub fn scope(&self) -> Scope {
        Scope {
            repositories: self.repositories.clone(),
            confirmed_only: self.view == View::Public,
            ..Scope::default()
        }
    }

    pub fn scope_during(&self, (since_ms, until_ms): Period) -> Scope {
        Scope {
            since_ms,
            until_ms,
            ..self.scope()
        }
    }

    pub fn shown(&self, visitor: &Visitor, job: &ProfileSummary) -> Public<Run> {
        Public::new(
            job.run.clone().unwrap_or_default(),
            visitor.masks(self.view),
        )
    }
}

/// One repository's shelf.
pub struct Named {
    pub name: RepoName,
    /// `None` if its jobs go by name: GitHub has confirmed none, or a token covers only some names.
    pub id: Option<RepoId>,
    pub shelf: Shelf,
}

impl Named {
    /// A token goes by names, as in the Query service, and so needs no GitHub.
    pub async fn find(visitor: &Visitor, name: &str) -> Result<Self, Failure> {
        let store = visitor.site().store();
        if !visitor.reader().is_some_and(|reader| reader.may_read(name)) {
            let repo = visitor.repository(name).await?;
            let (repositories, view) = (Repositories::Ids(vec![repo.id.clone()]), repo.view);
            return Ok(Self {
                name: repo.name,
                id: Some(repo.id),
                shelf: Shelf { repositories, view },
            });
        }
        let name: RepoName = name.parse().map_err(|_| Failure::NotFound)?;
        let key = name.as_str().to_ascii_lowercase();
        let id = store.latest_repository_named(&key).await?;
        if id.is_none() && !store.knows_repository(&key).await? {
            return Err(Failure::NotFound);
        }
        // The id would also bring what ran after a transfer to another owner.
        let id = id.filter(|_| visitor.reader().is_some_and(Reader::reads_everything));
        let (repositories, view) = (Repositories::Named(vec![key]), View::Full);
        let shelf = Shelf { repositories, view };
        Ok(Self { name, id, shelf })
    }
}

/// All that a visitor may see.
#[derive(Default)]
pub struct Library {
    /// In lower case.
    pub names: BTreeMap<String, View>,
    pub shelves: Vec<Shelf>,
    /// There are repositories that GitHub was not asked about.
    pub is_cut: bool,
}

impl Library {
    pub async fn of(visitor: &Visitor) -> Result<Self, Failure> {
        Self::matching(visitor, &[]).await
    }

    /// Those whose name fits one of `patterns`, which are in lower case; with none, all.
    pub async fn matching(visitor: &Visitor, patterns: &[String]) -> Result<Self, Failure> {
        let (store, mut library) = (visitor.site().store(), Self::default());
        if let Some(reader) = visitor.reader() {
            let mut names = store.repository_names().await?;
            names.retain(|name| reader.may_read(name) && covers(patterns, name));
            let routable = names.iter().filter(|name| name.parse::<RepoName>().is_ok());
            library.names = routable.map(|name| (name.clone(), View::Full)).collect();
            if reader.reads_everything() && patterns.is_empty() {
                library.add(Repositories::All, View::Full);
                return Ok(library);
            }
            library.add(Repositories::Named(names), View::Full);
        }
        let mut recent = store.recent_repositories(MAX_NAMES).await?;
        recent.retain(|(_, name)| covers(patterns, name));
        library.is_cut = recent.len() > MAX_REPOSITORIES;
        recent.truncate(MAX_REPOSITORIES);
        recent.retain(|(_, name)| !visitor.reader().is_some_and(|r| r.may_read(name)));
        let admit = |(id, name): (RepoId, String)| async move { visitor.admit(id, &name).await };
        let asked = stream::iter(recent).map(admit).buffered(ASKED_AT_ONCE);
        let admitted: Vec<_> = asked.collect().await;
        for view in [View::Full, View::Public] {
            let repos = || admitted.iter().flatten().filter(|repo| repo.view == view);
            let names = repos().map(|repo| (repo.name.as_str().to_ascii_lowercase(), view));
            library.names.extend(names);
            let ids: Vec<_> = repos().map(|repo| repo.id.clone()).collect();
            if !ids.is_empty() {
                library.add(Repositories::Ids(ids), view);
            }
        }
        Ok(library)
    }

    fn add(&mut self, repositories: Repositories, view: View) {
        self.shelves.push(Shelf { repositories, view });
    }
}

/// Of the repositories that have this alert or any, those that the visitor sees in full: an alert
/// quotes what masks would hide. True beside them if GitHub was not asked about some.
pub async fn with_alerts(
    visitor: &Visitor,
    alert_id: Option<&str>,
) -> Result<(Repositories, bool), Failure> {
    let store = visitor.site().store();
    if visitor.reader().is_some() {
        let own = Library::of(visitor).await?.shelves.swap_remove(0);
        return Ok((own.repositories, false));
    }
    let mut ids = store.alerted_repositories(alert_id).await?;
    let is_cut = ids.len() > MAX_REPOSITORIES;
    ids.truncate(if visitor.is_anonymous() {
        0
    } else {
        MAX_REPOSITORIES
    });
    let asked = stream::iter(ids).map(|id| visitor.repository_with_id(id));
    let admitted: Vec<_> = asked.buffered(ASKED_AT_ONCE).collect().await;
    let full = admitted
        .into_iter()
        .flatten()
        .filter(|it| it.view == View::Full);
    Ok((Repositories::Ids(full.map(|it| it.id).collect()), is_cut))
}
