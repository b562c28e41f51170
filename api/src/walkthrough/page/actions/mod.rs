//! What the page's buttons do. Each first saves all that is typed, as drafts. The shell's guard has
//! refused forms from other sites.

mod acting;
mod drafts;
mod marks;

use axum::{
    Form,
    extract::{Path, Query},
    response::{IntoResponse, Redirect, Response},
};
use maud::html;
use runprint_store::github::walkthroughs::{Comment, Thread, Unchanged};
use runprint_walkthrough::Key;

use self::acting::Acting;
use super::{
    news::last_comment,
    posted::{Action, Editor, Posted},
    reading::{Address, Selection},
};
use crate::{
    walkthrough::load::Loaded,
    web::{Failure, Visitor},
};

/// Who opened it, the pull request's author and those with write access, as on GitHub.
pub(super) fn may_resolve(loaded: &Loaded, thread: &Thread, user: u64, can_write: bool) -> bool {
    let opener = thread.comments.first().map(|first| &first.author);
    let people = [opener, loaded.walkthrough.pull_request_author.as_ref()];
    can_write || people.into_iter().flatten().any(|person| person.id == user)
}

pub(super) async fn act(
    visitor: Visitor,
    Path(address): Path<Address>,
    Query(selection): Query<Selection>,
    Form(fields): Form<Vec<(String, String)>>,
) -> Result<Response, Failure> {
    let Posted { action, mut typed } = Posted::parse(&fields)?;
    let done = async {
        let acting = Acting::begin(&visitor, &address, &selection).await?;
        let saved = acting.save(&mut typed).await?;
        let place = acting.perform(&action, &saved).await?;
        Ok::<_, Failure>(format!(
            "{}#{place}",
            selection.link(&visitor, &acting.loaded)
        ))
    };
    match Box::pin(done).await {
        Ok(link) => Ok(Redirect::to(&link).into_response()),
        Err(failure) if typed.is_empty() => Err(failure),
        Err(failure) => Ok(failure.page(&visitor, &html! {
            p { "This is what you typed. It is not saved, so copy it before you leave." }
            @for (_, text) in &typed { textarea .unsaved rows="6" readonly aria-label="Not saved" { (text) } }
        })),
    }
}

impl Acting<'_> {
    /// Returns the id of the element to come back to.
    async fn perform(&self, action: &Action, saved: &[(Editor, i64)]) -> Result<String, Failure> {
        let (store, pull, user) = (self.store, &self.loaded.pull, self.person.id);
        let with_own = |wanted: &dyn Fn(&Comment) -> bool| {
            let mut threads = self.loaded.threads.iter();
            threads
                .find(|it| it.comments.iter().any(wanted))
                .map(|it| it.id)
        };
        let thread = match action {
            Action::Mark {
                target,
                seal,
                as_of,
            } => return self.mark(target, Some((seal, *as_of))).await,
            Action::Unmark(target) => return self.mark(target, None).await,
            Action::Read { thread, as_of } => {
                let last = last_comment(self.thread(*thread)?, *as_of);
                let keys = Vec::from_iter(last.map(|it| Key::of_comment(it.id)));
                store.mark(pull, &self.person, false, &keys).await?;
                Some(*thread)
            }
            Action::Save(editor) => match (saved.iter().find(|(it, _)| it == editor), editor) {
                (Some((_, thread)), _)
                | (_, Editor::Reply(thread) | Editor::Edit { thread, .. }) => Some(*thread),
                (None, Editor::Comment(target)) => {
                    return Ok(target.replace(|it: char| !it.is_ascii_graphic(), ""));
                }
            },
            Action::Discard { draft } => {
                store.change_draft(pull, user, *draft, None).await?;
                with_own(&|it| it.id == *draft)
            }
            Action::Submit => {
                store.submit_drafts(pull, user, None).await?;
                with_own(&|it| it.submitted_ms.is_none())
            }
            Action::Resolve(thread) => Some(self.resolve(*thread, Some(&self.person.login)).await?),
            Action::Reopen(thread) => Some(self.resolve(*thread, None).await?),
        };
        Ok(thread.map(|id| format!("t-{id}")).unwrap_or_default())
    }

    fn thread(&self, id: i64) -> Result<&Thread, Unchanged> {
        let mut threads = self.loaded.threads.iter();
        threads.find(|it| it.id == id).ok_or(Unchanged::Gone)
    }

    /// It sends the visitor's reply with it. With no login, it reopens the thread.
    async fn resolve(&self, id: i64, by: Option<&str>) -> Result<i64, Failure> {
        let (store, pull, user) = (self.store, &self.loaded.pull, self.person.id);
        if !may_resolve(
            &self.loaded,
            self.thread(id)?,
            user,
            self.can_write().await?,
        ) {
            let who = "whoever opened it, the pull request's author, or someone with write access";
            return Err(Failure::Forbidden(format!(
                "A thread is resolved by {who}."
            )));
        }
        store.submit_drafts(pull, user, Some(id)).await?;
        store.resolve_thread(pull, id, by).await?;
        Ok(id)
    }
}
