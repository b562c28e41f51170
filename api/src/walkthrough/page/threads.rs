//! Threads, their comments, and the forms that add to them.

use maud::{Markup, html};
use runprint_model::text::counted;
use runprint_store::github::walkthroughs::{Comment, Thread};
use runprint_walkthrough::limits;

use super::{Reading, actions::may_resolve, markdown::markdown};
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
    pub(super) fn discussion(&self, target: &str, threads: &[&Thread]) -> Markup {
        let start = self
            .can_act()
            .then(|| self.editor("comment", ("target", target), "Comment", ""));
        html! {
            div .discussion {
                @for thread in threads { (self.thread(thread)) }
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
                        p .muted { "This revision has no block like the one that each was opened on. They still hold the merge." }
                    }
                    div .discussion { @for thread in &self.threads.stray { (self.thread(thread)) } }
                }
            }
        }
    }

    fn thread(&self, thread: &Thread) -> Markup {
        let (anchor, id) = (&thread.anchor, thread.id.to_string());
        let is_settled = thread.resolved_by.is_some() && !has_draft(thread);
        let is_elsewhere = anchor.head_sha != self.loaded.walkthrough.head_sha
            || self.threads.stray.iter().any(|it| it.id == thread.id);
        let user = self
            .visitor
            .user()
            .filter(|_| self.can_act() && !thread.is_draft());
        let can_resolve =
            user.is_some_and(|it| may_resolve(self.loaded, thread, it.id, self.can_write));
        let (action, label) = match thread.resolved_by {
            Some(_) => ("reopen", "Reopen"),
            None => ("resolve", "Resolve"),
        };
        html! {
            details id={ "t-" (id) } .thread.settled[is_settled] open[!is_settled] {
                summary {
                    @match &thread.resolved_by {
                        Some(login) => span .badge.added { "resolved by " (Text(login)) },
                        None if thread.is_draft() => span .badge { "not submitted" },
                        None => span .badge.warn { "unresolved" },
                    }
                    span .muted.small {
                        (counted(thread.comments.len(), "comment"))
                        @if is_elsewhere {
                            " · opened on " code { (format!("{:.7}", anchor.head_sha)) }
                            @if !anchor.claim.is_empty() { ", “" (Text(&anchor.claim)) "”" }
                        }
                    }
                }
                @for comment in &thread.comments { (self.comment(comment)) }
                @if user.is_some() {
                    div .respond {
                        (self.editor("reply", ("id", &id), "Reply", ""))
                        @if can_resolve {
                            (self.form("resolve", &[("id", &id)], &html! { button .button name="action" value=(action) { (label) } }))
                        }
                    }
                }
            }
        }
    }

    fn comment(&self, comment: &Comment) -> Markup {
        let (id, author) = (comment.id.to_string(), &comment.author);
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
                (markdown(&comment.body))
                @if comment.submitted_ms.is_none() && self.can_act() {
                    div .respond {
                        (self.editor("edit", ("id", &id), "Edit", &comment.body))
                        (self.form("discard", &[("id", &id)], &html! { button .button name="action" value="discard" { "Discard" } }))
                    }
                }
            }
        }
    }

    fn editor(&self, action: &str, field: (&str, &str), label: &str, text: &str) -> Markup {
        let content = html! {
            textarea name="body" rows="3" required maxlength=(limits::TEXT_CHARS) aria-label=(label)
                data-key={ (action) "-" (field.1) } placeholder="Markdown. It stays a draft until you submit." { (text) }
            button .button.primary name="action" value=(action) { "Save draft" }
        };
        html! {
            details class={ "editor " (action) } {
                summary .button { (label) }
                (self.form("", &[field], &content))
            }
        }
    }

    pub(super) fn drafts_bar(&self) -> Markup {
        let threads = &self.loaded.threads;
        let Some(first) = threads
            .iter()
            .find(|it| has_draft(it))
            .filter(|_| self.can_act())
        else {
            return html! {};
        };
        let comments = threads.iter().flat_map(|thread| &thread.comments);
        let drafts = counted(
            comments.filter(|it| it.submitted_ms.is_none()).count(),
            "draft",
        );
        let content = html! {
            span { "You have " b { (drafts) } ". Once submitted, an unresolved thread holds the merge." }
            button #submit .button.primary name="action" value="submit" { "Submit " (drafts) }
        };
        self.form("card drafts", &[("id", &first.id.to_string())], &content)
    }
}
