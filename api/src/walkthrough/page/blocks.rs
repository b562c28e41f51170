//! One block: its claim, its gaps and proofs, its code, and the reviewer's mark.

use maud::{Markup, html};
use runprint_model::text::counted;
use runprint_walkthrough::{
    Key, Keyword, Reviewed, Section, Standing,
    model::{Attention, Level, proof::Kind},
};

use super::{
    Reading,
    frame::state_icon,
    markdown::{markdown, phrase},
    news,
    posted::Action,
};
use crate::web::Text;

impl Reading<'_> {
    pub(super) fn block(&self, section: &Section) -> Markup {
        let (block, state) = (section.placed.block, self.seen.state(&section.keys));
        let target = format!("b-{}", block.id);
        let depth = section.placed.place.len().min(4);
        let has_words =
            !(block.detail.is_empty() && block.unproven.is_empty() && block.children.is_empty());
        html! {
            section id=(target) class={ "card stop block depth-" (depth) " " (state.word()) } {
                details .fold open[state != Reviewed::Fully || self.has_new_words(section)] {
                    summary {
                        (state_icon(state))
                        h2 { span .number { (section.placed.number()) } " " (phrase(&block.claim)) }
                        span .tags { (self.tags(section, state)) }
                    }
                    div .case {
                        @if has_words { div .words { (self.words(section)) } }
                        (self.proofs(block))
                    }
                    (self.chains(section))
                    (self.hunks(&section.hunks, state))
                    footer {
                        (self.approval(section))
                        (self.mark_button(&target, &section.keys, Some(section.words_key())))
                    }
                }
                (self.discussion(&target, self.threads.on(block), state != Reviewed::Not))
            }
        }
    }

    fn tags(&self, section: &Section, state: Reviewed) -> Markup {
        let block = section.placed.block;
        let is_disproved = block.proofs.iter().any(|proof| {
            matches!(&proof.kind, Some(Kind::Runtime(it)) if self.loaded.record.standing(it) == Standing::NotRecorded)
        });
        html! {
            (news::badge(self.news_of(section)))
            @if state == Reviewed::Partly { span .badge.warn { "partly read" } }
            @if is_disproved { span .badge.removed { "not recorded" } }
            @if section.is_critical {
                span .badge.critical { "critical path" }
            }
            span .badge.warn[block.attention() == Attention::Scrutinize] { (block.attention().word()) }
            span .badge.removed[block.risk() == Level::High].warn[block.risk() == Level::Medium] {
                "risk: " (block.risk().word())
            }
        }
    }

    fn words(&self, section: &Section) -> Markup {
        let block = section.placed.block;
        let children = block
            .children
            .iter()
            .filter_map(|it| self.account.section(&it.id));
        html! {
            @if !block.detail.is_empty() { (markdown(&block.detail)) }
            @if !block.unproven.is_empty() {
                div .gaps {
                    h3 .label { "Not verified" }
                    ul { @for gap in &block.unproven { li { (markdown(gap)) } } }
                }
            }
            @if !block.children.is_empty() {
                div {
                    h3 .label { "Established by" }
                    ul .pointers { @for child in children { li { (self.pointer(child)) } } }
                }
            }
        }
    }

    pub(super) fn pointer(&self, section: &Section) -> Markup {
        let block = section.placed.block;
        html! {
            (state_icon(self.seen.state(&section.keys)))
            a href={ "#b-" (block.id) } { span .number { (section.placed.number()) } " " (phrase(&block.claim)) }
        }
    }

    /// In the open, and not behind a proof: a mark on the block accepts them.
    fn chains(&self, section: &Section) -> Markup {
        let was_read = self.seen.state(&section.keys) == Reviewed::Partly;
        html! {
            @if !section.chains.is_empty() {
                div .chains {
                    h3 .label { "Explains " (counted(section.chains.len(), "added chain")) }
                    ul {
                        @for (chain, key) in &section.chains {
                            li {
                                (super::proofs::chain(chain))
                                @if was_read && !self.seen.has(key) {
                                    span .badge.warn { "not yet accepted with this code" }
                                }
                            }
                        }
                    }
                }
            }
        }
    }

    fn approval(&self, section: &Section) -> Markup {
        let reviewers = self.approvals.get(section.placed.block.id.as_str());
        let user = self
            .visitor
            .user()
            .filter(|_| self.can_act() && !section.chains.is_empty());
        html! {
            p .approval.small.muted {
                @if let Some(reviewers) = reviewers { "Its chains are accepted by " b { (Text(&reviewers.join(", "))) } ". " }
                @match user {
                    Some(user) if self.account.is_author(user.id) => "An author's own mark never allows a chain.",
                    Some(_) if !self.can_write => "Only a mark by someone with write access can allow a chain.",
                    Some(_) => "Your mark accepts these chains, and allows them where the gate's policy says so.",
                    None => {}
                }
            }
        }
    }

    /// Call it just after the hunks that it marks.
    pub(super) fn mark_button(&self, target: &str, keys: &[Key], words: Option<Key>) -> Markup {
        if !self.can_act() {
            return html! {};
        }
        if self.budget.take_withheld() {
            return html! { p .small.muted { "To mark this, first mark the hunks that are left out, each with its file." } };
        }
        let is_reviewed = self.seen.state(keys) == Reviewed::Fully;
        let mark = Action::Mark {
            target: target.to_owned(),
            seal: Key::of_all(keys.iter().chain(&words)).to_string(),
            as_of: self.as_of,
        };
        html! {
            div .mark {
                @if !is_reviewed {
                    (mark.button("primary", "Mark as reviewed"))
                } @else if words.is_some_and(|key| !self.seen.has(&key)) {
                    (mark.button("primary", "Mark the new words as read"))
                } @else {
                    (Action::Unmark(target.to_owned()).button("", "Mark as unreviewed"))
                }
            }
        }
    }
}
