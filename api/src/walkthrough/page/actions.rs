//! What the page's forms do. The shell's guard has refused those from other sites.

use axum::{
    Form,
    extract::{Path, Query},
    response::Redirect,
};
use runprint_store::{
    Store,
    github::walkthroughs::{Thread, ThreadTarget, Unchanged},
};
use runprint_walkthrough::{
    Account, HeadChains, Key, limits,
    model::{Anchor, Person},
};
use serde::Deserialize;

use super::{Address, Loaded, Selection, load};
use crate::web::{Failure, Permission, Visitor};

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Action {
    Mark,
    Unmark,
    Comment,
    Reply,
    Edit,
    Discard,
    Submit,
    Resolve,
    Reopen,
}

#[derive(Deserialize)]
pub struct Posted {
    action: Action,
    /// What is marked or commented on: see [`keys_of`].
    #[serde(default)]
    target: String,
    /// The digest of the keys that the page showed.
    #[serde(default)]
    seal: String,
    /// A thread's, or a draft's.
    #[serde(default)]
    id: i64,
    #[serde(default)]
    body: String,
}

impl From<Unchanged> for Failure {
    fn from(unchanged: Unchanged) -> Self {
        match unchanged {
            Unchanged::Store(error) => error.into(),
            Unchanged::Frozen => Self::Forbidden(format!("Nothing was changed: {unchanged}.")),
            _ => Self::BadRequest(format!("Nothing was changed: {unchanged}.")),
        }
    }
}

/// A target is also its element's id: `b-ID` for a block, `f-N` for a file, and `u-N` for that
/// file's hunks that no block covers.
pub(super) fn keys_of(account: &Account, target: &str) -> Option<Vec<Key>> {
    let (kind, name) = target.split_once('-')?;
    let file = || {
        name.parse()
            .ok()
            .filter(|file| *file < account.diff.files.len())
    };
    match kind {
        "b" => account.section(name).map(|section| section.keys.clone()),
        "f" => Some(account.file_keys(file()?)),
        "u" => {
            let file = file()?;
            let hunks = account.uncovered.iter().filter(|id| id.file == file);
            Some(hunks.map(|id| account.diff.hunk(*id).key.clone()).collect())
        }
        _ => None,
    }
}

/// Who opened it, the pull request's author and those with write access, as on GitHub.
pub(super) fn may_resolve(loaded: &Loaded, thread: &Thread, user: u64, can_write: bool) -> bool {
    let opener = thread.comments.first().map(|first| &first.author);
    let people = [opener, loaded.walkthrough.pull_request_author.as_ref()];
    can_write || people.into_iter().flatten().any(|person| person.id == user)
}

struct Acting<'a> {
    visitor: &'a Visitor,
    store: &'a Store,
    loaded: &'a Loaded,
    person: Person,
    posted: Posted,
}

pub(super) async fn act(
    visitor: Visitor,
    Path(address): Path<Address>,
    Query(selection): Query<Selection>,
    Form(posted): Form<Posted>,
) -> Result<Redirect, Failure> {
    let (repo, number) = address.open(&visitor).await?;
    let person = match visitor.user() {
        Some(user) => Person {
            id: user.id,
            login: user.login.clone(),
        },
        None if visitor.is_anonymous() => return Err(Failure::SignInNeeded),
        None => {
            return Err(Failure::Forbidden(
                "Reviewing needs a sign-in with GitHub.".into(),
            ));
        }
    };
    let loaded = load(&visitor, &repo, number, &selection.revision).await?;
    let loaded = &loaded.ok_or(Failure::NotFound)?;
    let (visitor, store) = (&visitor, visitor.site().store());
    let place = Acting {
        visitor,
        store,
        loaded,
        person,
        posted,
    }
    .perform()
    .await?;
    Ok(Redirect::to(&format!(
        "{}#{place}",
        selection.link(visitor, loaded)
    )))
}

impl Acting<'_> {
    /// Returns the id of the element to come back to.
    async fn perform(&self) -> Result<String, Failure> {
        let (store, pull, Posted { action, id, .. }) =
            (self.store, &self.loaded.pull, &self.posted);
        let thread = match action {
            Action::Mark | Action::Unmark => return self.mark().await,
            Action::Comment => {
                let target = ThreadTarget::New(self.anchor().await?);
                store
                    .add_draft(pull, &self.person, target, &self.body()?)
                    .await?
            }
            Action::Reply => {
                store
                    .add_draft(pull, &self.person, ThreadTarget::Reply(*id), &self.body()?)
                    .await?
            }
            Action::Edit | Action::Discard => {
                let body = (*action == Action::Edit).then(|| self.body()).transpose()?;
                store
                    .change_draft(pull, self.person.id, *id, body.as_deref())
                    .await?;
                let mut threads = self.loaded.threads.iter();
                let thread = threads.find(|thread| thread.comments.iter().any(|it| it.id == *id));
                thread.map_or(0, |thread| thread.id)
            }
            Action::Submit => {
                store.submit_drafts(pull, self.person.id).await?;
                *id
            }
            Action::Resolve | Action::Reopen => self.resolve().await?,
        };
        Ok(format!("t-{thread}"))
    }

    async fn can_write(&self) -> Result<bool, Failure> {
        Ok(self.visitor.permission(&self.loaded.repo).await? >= Permission::Write)
    }

    async fn mark(&self) -> Result<String, Failure> {
        let (
            loaded,
            Posted {
                action,
                target,
                seal,
                ..
            },
        ) = (self.loaded, &self.posted);
        let (keys, is_author) = {
            let account = Account::new(&loaded.walkthrough, &loaded.record);
            (keys_of(&account, target), account.is_author(self.person.id))
        };
        let is_as_shown =
            |keys: &Vec<Key>| *action == Action::Unmark || Key::of_all(keys).as_str() == seal;
        let keys = keys.filter(is_as_shown).ok_or_else(|| {
            Failure::BadRequest(
                "Nothing was marked: this has changed since the page was loaded, or a chain has \
                 been recorded for it. Go back, reload and read it again."
                    .to_owned(),
            )
        })?;
        if *action == Action::Mark {
            // Settled now, or another could apply the same words and so make this mark count.
            let may_allow = !is_author && self.can_write().await?;
            self.store
                .mark(&loaded.pull, &self.person, may_allow, &keys)
                .await?;
        } else {
            self.store
                .unmark(&loaded.pull, self.person.id, &keys)
                .await?;
        }
        Ok(target.clone())
    }

    /// From the walkthrough as it is stored, which a public view's masks have not touched.
    async fn anchor(&self) -> Result<Anchor, Failure> {
        let (loaded, record) = (self.loaded, HeadChains::default());
        let stored = self
            .store
            .walkthrough(&loaded.pull, Some(&loaded.walkthrough.head_sha))
            .await?;
        let stored = stored.ok_or(Failure::NotFound)?;
        let (account, shown) = (
            Account::new(&stored, &record),
            Account::new(&loaded.walkthrough, &record),
        );
        let Some(id) = self.posted.target.strip_prefix("b-") else {
            return Ok(account.anchor(None));
        };
        let index = shown
            .sections
            .iter()
            .position(|it| it.placed.block.id == id);
        if let Some(section) = index.and_then(|index| account.sections.get(index)) {
            return Ok(account.anchor(Some(section)));
        }
        // The author has applied another document meanwhile. The comment is kept.
        let id: String = id.chars().take(64).collect();
        Ok(Anchor {
            block_id: id.clone(),
            claim: id,
            ..account.anchor(None)
        })
    }

    fn body(&self) -> Result<String, Failure> {
        let body = self.posted.body.replace("\r\n", "\n");
        if body.trim().is_empty() || body.chars().count() > limits::TEXT_CHARS {
            let limit = limits::TEXT_CHARS;
            return Err(Failure::BadRequest(format!(
                "A comment has 1 to {limit} characters."
            )));
        }
        Ok(body.trim_end().to_owned())
    }

    async fn resolve(&self) -> Result<i64, Failure> {
        let thread = self
            .loaded
            .threads
            .iter()
            .find(|it| it.id == self.posted.id);
        let thread = thread.ok_or(Unchanged::Gone)?;
        if !may_resolve(self.loaded, thread, self.person.id, self.can_write().await?) {
            let who = "whoever opened it, the pull request's author, or someone with write access";
            return Err(Failure::Forbidden(format!(
                "A thread is resolved by {who}."
            )));
        }
        let by = (self.posted.action == Action::Resolve).then_some(&*self.person.login);
        self.store
            .resolve_thread(&self.loaded.pull, thread.id, by)
            .await?;
        Ok(thread.id)
    }
}
