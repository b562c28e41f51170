//! What has come since a reviewer last looked, in the places that they take for done.

use maud::{Markup, html};
use runprint_store::github::walkthroughs::{Comment, Thread};
use runprint_walkthrough::{Key, Reviewed, Section};

use super::reading::Reading;

/// When the newest of their comments was submitted.
pub fn as_of(threads: &[Thread]) -> i64 {
    let comments = threads.iter().flat_map(|thread| &thread.comments);
    comments.filter_map(|it| it.submitted_ms).max().unwrap_or(0)
}

/// The last comment that a page of that time showed in the thread.
pub fn last_comment(thread: &Thread, as_of: i64) -> Option<&Comment> {
    let was_there = |it: &&Comment| it.submitted_ms.is_some_and(|at| at <= as_of);
    thread.comments.iter().rfind(was_there)
}

impl Reading<'_> {
    /// The block's code is as the visitor read it, and what it says is not.
    pub(super) fn has_new_words(&self, section: &Section) -> bool {
        self.can_act()
            && self.seen.state(&section.keys) != Reviewed::Not
            && !self.seen.has(&section.words_key())
    }

    /// Another has had the last word, in a thread of the visitor's or under a block that they marked.
    pub(super) fn has_new_reply(&self, thread: &Thread, is_under_mark: bool) -> bool {
        let user = self.visitor.user().filter(|_| self.can_act());
        user.zip(last_comment(thread, self.as_of))
            .is_some_and(|(user, last)| {
                last.author.id != user.id
                    && thread.resolved_by.as_ref() != Some(&user.login)
                    && (is_under_mark || thread.comments.iter().any(|it| it.author.id == user.id))
                    && !self.seen.has(&Key::of_comment(last.id))
            })
    }

    pub(super) fn news_of(&self, section: &Section) -> Option<&'static str> {
        let is_marked = self.seen.state(&section.keys) != Reviewed::Not;
        let threads = self.threads.on(section.placed.block);
        let has_reply = threads.iter().any(|it| self.has_new_reply(it, is_marked));
        match (self.has_new_words(section), has_reply) {
            (true, true) => Some("new words and reply"),
            (true, false) => Some("new words"),
            (false, true) => Some("new reply"),
            (false, false) => None,
        }
    }

    pub(super) fn news_among(&self, threads: &[&Thread]) -> Option<&'static str> {
        let has_reply = threads.iter().any(|it| self.has_new_reply(it, false));
        has_reply.then_some("new reply")
    }
}

pub fn badge(news: Option<&str>) -> Markup {
    html! { @if let Some(news) = news { span .badge.critical.news { (news) } } }
}
