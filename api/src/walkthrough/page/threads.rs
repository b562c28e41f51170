//! Threads, their comments, and the forms that add to them.

use maud::{Markup, html};
use runprint_model::text::counted;
use runprint_store::github::walkthroughs::{Comment, Thread};

use super::{
    Reading,
    actions::may_resolve,
    markdown::{comment_markdown, phrase},
    news,
    posted::{Action, Editor, digest},
};
use crate::web::{Text, Time};

fn has_draft(thread: &Thread) -> bool {
    thread.comments.iter().any(|it| it.submitted_ms.is_none())
}

impl Reading<'_> {
    pub(super) fn thread_count(threads: &[&Thread]) -> Markup {
        let count = threads.iter().filter(|thread| thread.holds_merge()).count();
        html! {
            @if count > 0 { span .count.open title=(counted(count, "unresolved thread")) { (count) } }
        }
    }

    /// Outside the fold, so that an unresolved thread shows under a reviewed block too.
    pub(super) fn discussion(&self, target: &str, threads: &[&Thread], is_marked: bool) -> Markup {
        let start = self
            .can_act()
            .then(|| editor(Editor::Comment(target.to_owned()), "Comment", ""));
        html! {
            div .discussion {
                @for thread in threads { (self.thread(thread, is_marked, false)) }
                (start.unwrap_or_default())
            }
        }
    }

    pub(super) fn stray_threads(&self) -> Markup {
        html! {
            @if !self.threads.stray.is_empty() {
                section #stray .card.stop {
                    div .padded {
                        h2 { "Other threads" }
                        p .muted { "This revision has no block like the one that each was opened on. They still block the merge." }
                    }
                    div .discussion { @for thread in &self.threads.stray { (self.thread(thread, false, true)) } }
                }
            }
        }
    }

    fn thread(&self, thread: &Thread, is_under_mark: bool, is_stray: bool) -> Markup {
        let (anchor, id) = (&thread.anchor, thread.id);
        let has_news = self.has_new_reply(thread, is_under_mark);
        let is_settled = thread.resolved_by.is_some() && !has_draft(thread) && !has_news;
        let is_elsewhere = is_stray || anchor.head_sha != self.loaded.walkthrough.head_sha;
        let user = self
            .visitor
            .user()
            .filter(|_| self.can_act() && !thread.is_draft());
        let can_resolve =
            user.is_some_and(|it| may_resolve(self.loaded, thread, it.id, self.can_write));
        let (action, label) = match thread.resolved_by {
            Some(_) => (Action::Reopen(id), "Reopen"),
            None => (Action::Resolve(id), "Resolve"),
        };
        html! {
            details id={ "t-" (id) } .thread.settled[is_settled] open[!is_settled] {
                summary {
                    @match &thread.resolved_by {
                        Some(login) => span .badge.added { "resolved by " (Text(login)) },
                        None if thread.is_draft() => span .badge { "not submitted" },
                        None => span .badge.warn { "unresolved" },
                    }
                    (news::badge(has_news.then_some("new reply")))
                    span .muted.small {
                        (counted(thread.comments.len(), "comment"))
                        @if is_elsewhere {
                            " · opened on " code { (format!("{:.7}", anchor.head_sha)) }
                            @if !anchor.claim.is_empty() { ", “" (phrase(&anchor.claim)) "”" }
                        }
                    }
                }
                @for comment in &thread.comments { (self.comment(id, comment)) }
                @if user.is_some() {
                    div .respond {
                        (editor(Editor::Reply(id), "Reply", ""))
                        @if can_resolve { span .resolve { (action.button("", label)) } }
                        @if has_news { (Action::Read { thread: id, as_of: self.as_of }.button("seen", "Mark as read")) }
                    }
                }
            }
        }
    }

    fn comment(&self, thread: i64, comment: &Comment) -> Markup {
        let (draft, author) = (comment.id, &comment.author);
        html! {
            article .comment.draft[comment.submitted_ms.is_none()] {
                div .byline {
                    b { (Text(&author.login)) }
                    @if self.account.is_author(author.id) { span .badge { "author" } }
                    @match comment.submitted_ms {
                        Some(at) => span .muted.small { (Time(at)) },
                        None => span .badge.critical { "draft: only you see it" },
                    }
                }
                (comment_markdown(&comment.body))
                @if comment.submitted_ms.is_none() && self.can_act() {
                    div .respond {
                        (editor(Editor::Edit { draft, thread, shown: digest(&comment.body) }, "Edit", &comment.body))
                        (Action::Discard { draft }.button("discard", "Discard"))
                    }
                }
            }
        }
    }

    pub(super) fn drafts_bar(&self) -> Markup {
        let comments = self
            .loaded
            .threads
            .iter()
            .flat_map(|thread| &thread.comments);
        let count = comments.filter(|it| it.submitted_ms.is_none()).count();
        let drafts = counted(count, "draft");
        html! {
            @if count > 0 && self.can_act() {
                div .card.drafts {
                    span { "You have " b { (drafts) } ". Once submitted, an unresolved thread blocks the merge." }
                    button #submit .button.primary name="action" value=(Action::Submit) { "Submit " (drafts) }
                }
            }
        }
    }
}

fn editor(editor: Editor, label: &str, text: &str) -> Markup {
    html! {
        details class={ "editor " (label.to_ascii_lowercase()) } {
            summary .button { (label) }
            textarea name=(editor) rows="3" aria-label=(label)
                placeholder="Markdown. It stays a draft until you submit." { (text) }
            (Action::Save(editor).button("primary", "Save draft"))
        }
    }
}
