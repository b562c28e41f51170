//! What stands around the blocks: the heading, the outline, the summary and the keys.

use maud::{Markup, html};
use runprint_model::{text::counted, time::milliseconds, v1::JobState};
use runprint_walkthrough::{
    HunkId, Keyword, Reviewed,
    model::{Block, Layout, Level},
};

use super::{
    Reading,
    markdown::{markdown, phrase},
    news,
};
use crate::web::{Repo, Text, Time, permalink};

const KEYS: [(&str, &str); 10] = [
    ("j", "Next block or file"),
    ("k", "Previous block or file"),
    ("n", "Next that is unreviewed or has news"),
    ("u", "Unaccounted for"),
    ("o", "Expand or collapse"),
    ("p", "Next proof"),
    ("r", "Mark as reviewed, or take that back"),
    ("c", "Comment"),
    ("Ctrl Enter", "Save the draft"),
    ("?", "This list"),
];

pub fn unexplained(repo: &Repo, number: u64) -> Markup {
    html! {
        section .card.alone.prose {
            h1 { "No walkthrough yet" }
            p { "The author of #" (number) " has not explained it. This prints a document to fill in:" }
            pre { code { "runprint pr explain " (number) " --repo " (repo.name) } }
        }
    }
}

pub fn state_icon(state: Reviewed) -> Markup {
    html! { span class={ "state " (state.word()) } role="img" aria-label=(state.word()) title=(state.word()) {} }
}

impl Reading<'_> {
    pub(super) fn body(&self) -> Markup {
        let walkthrough = &self.loaded.walkthrough;
        html! {
            div .walk {
                (self.heading())
                (self.sidebar())
                form .pane method="post" action=(self.selection.address(self.visitor, self.loaded, true)) {
                    (self.notices())
                    @if self.selection.is_files() {
                        (self.files())
                    } @else {
                        (self.summary())
                        @for section in self.account.sections.iter().take_while(|_| self.wanted.is_still()) { (self.block(section)) }
                        @if !walkthrough.synthesis.is_empty() {
                            section #synthesis .card.padded {
                                h2 { "Synthesis" }
                                (markdown(&walkthrough.synthesis))
                            }
                        }
                        (self.unaccounted())
                        (self.stray_threads())
                    }
                    (self.drafts_bar())
                }
            }
            div #keys .card popover {
                h2 { "Keys" }
                dl { @for (key, what) in KEYS { dt { kbd { (key) } } dd { (what) } } }
            }
        }
    }

    fn heading(&self) -> Markup {
        let (loaded, walkthrough) = (self.loaded, &self.loaded.walkthrough);
        let (site, number) = (self.visitor.site(), loaded.pull.number);
        let is_files = self.selection.is_files();
        let page = |is_current: bool| is_current.then_some("page");
        html! {
            header .top {
                h1 { (Text(&walkthrough.title)) " " span .muted { "#" (number) } }
                ul .meta {
                    @if let Some(by) = &walkthrough.applied_by { li { "Explained by " b { (Text(&by.login)) } } }
                    @if let Some(at) = milliseconds(walkthrough.applied_at) { li { (Time(at)) } }
                    @if let Some(link) = self.on_github(&format!("pull/{number}")) {
                        li { a href=(link) { "Pull request on GitHub" } }
                    }
                }
                div .tabs {
                    nav aria-label="View" {
                        a #view-blocks href=(self.link("", "")) aria-current=[page(!is_files)] { "Walkthrough" }
                        a #view-files href=(self.link("files", "")) aria-current=[page(is_files)] {
                            "Files " span .count { (self.account.diff.files.len()) }
                        }
                    }
                    nav .revisions aria-label="Revisions" {
                        span .muted { "Revision" }
                        @for (index, head) in loaded.heads.iter().enumerate() {
                            @let is_latest = loaded.is_default && *head == walkthrough.head_sha;
                            @let link = site.link(&loaded.route(), &[("revision", if is_latest { "" } else { head }), ("view", &self.selection.view)]);
                            a href=(link) aria-current=[page(*head == walkthrough.head_sha)] {
                                (index + 1) " · " code { (format!("{head:.7}")) }
                            }
                        }
                    }
                }
            }
        }
    }

    fn notices(&self) -> Markup {
        let loaded = self.loaded;
        html! {
            @if loaded.is_frozen() {
                p #frozen .notice { b { "Merged. " } "This is a permanent record: nothing here changes any more." }
            }
            @if loaded.is_closed {
                p #closed .notice { b { "Closed. " } "The pull request was closed without being merged." }
            }
            @if loaded.is_retargeted {
                p #retargeted .notice.warn {
                    "The pull request's base branch has changed. This is the diff against the earlier one, and explains nothing at the gate."
                }
            }
            @if let Some(head) = loaded.newer_head() {
                p #outdated .notice.warn {
                    @if loaded.is_frozen() { "What was merged is " } @else { "The pull request's head is now " }
                    code { (format!("{head:.7}")) }
                    @if loaded.heads.iter().any(|it| it == head) {
                        ". " a href=(self.visitor.site().link(&loaded.route(), &[("revision", head)])) { "Read its walkthrough" } "."
                    } @else {
                        ", which has no walkthrough. This one explains another commit."
                    }
                }
            }
        }
    }

    fn summary(&self) -> Markup {
        let walkthrough = &self.loaded.walkthrough;
        let tone = match walkthrough.confidence() {
            Level::High => "added",
            Level::Medium => "warn",
            _ => "removed",
        };
        let order = match walkthrough.layout() {
            Layout::BottomUp => {
                "Bottom-up: the building blocks come before the claim that they support."
            }
            Layout::Sandwich => "Sandwich: the building blocks come first, and a synthesis closes.",
            _ => "Top-down: each claim comes before what establishes it.",
        };
        let critical = walkthrough
            .critical_path
            .iter()
            .filter_map(|id| self.account.section(id));
        html! {
            section #summary .card.padded {
                div .line {
                    h2 { "Summary" }
                    span class={ "badge " (tone) } { "confidence: " (walkthrough.confidence().word()) }
                }
                (markdown(&walkthrough.summary))
                @if !walkthrough.critical_path.is_empty() {
                    h3 .label { "If you have five minutes" }
                    ul .pointers { @for section in critical { li { (self.pointer(section)) } } }
                }
                p .muted.small.order { (order) }
            }
        }
    }

    fn sidebar(&self) -> Markup {
        let (account, is_files) = (self.account, self.selection.is_files());
        let states: Vec<_> = if is_files {
            (0..account.diff.files.len())
                .map(|file| self.seen.state(&account.file_keys(file)))
                .collect()
        } else {
            account
                .sections
                .iter()
                .map(|it| self.seen.state(&it.keys))
                .collect()
        };
        let unaccounted = account
            .uncovered
            .chunk_by(|a, b| a.file == b.file)
            .filter(|_| !is_files);
        let state = |ids: &[HunkId]| {
            self.seen
                .state(ids.iter().map(|id| &account.diff.hunk(*id).key))
        };
        let unaccounted: Vec<_> = unaccounted.map(state).collect();
        let done = |states: &[Reviewed]| states.iter().filter(|it| **it == Reviewed::Fully).count();
        html! {
            aside .side {
                @if self.visitor.user().is_some() {
                    label for="progress" {
                        (done(&states)) " of " (counted(states.len(), if is_files { "file" } else { "block" }))
                        @if !unaccounted.is_empty() { " and " (done(&unaccounted)) " of " (counted(unaccounted.len(), "unaccounted file")) }
                        " reviewed"
                        @if self.loaded.newer_head().is_some() { ", " a href="#outdated" { "of an earlier revision" } }
                    }
                    progress #progress value=(done(&states) + done(&unaccounted)) max=((states.len() + unaccounted.len()).max(1)) {}
                } @else if self.visitor.is_anonymous() && !self.loaded.is_frozen() {
                    p .small { a href=(self.visitor.sign_in_path()) { "Sign in" } " to mark what you have read, and to comment." }
                }
                nav #outline aria-label="Outline" {
                    @if is_files { (self.file_outline(&states)) } @else { (self.block_outline()) }
                }
                (self.reports())
                button #show-keys .plain.small.muted popovertarget="keys" hidden { kbd { "?" } " Keys" }
            }
        }
    }

    fn block_outline(&self) -> Markup {
        let (account, walkthrough) = (self.account, &self.loaded.walkthrough);
        html! {
            a .entry href="#summary" { "Summary" }
            (self.outline(&walkthrough.blocks))
            @if !walkthrough.synthesis.is_empty() { a .entry href="#synthesis" { "Synthesis" } }
            a .entry href="#unaccounted" {
                span .name { "Unaccounted for" }
                (news::badge(self.news_among(&self.threads.unaccounted)))
                (Self::thread_count(&self.threads.unaccounted))
                @if !account.unexplained.is_empty() {
                    span .badge.warn { (counted(account.unexplained.len(), "chain")) }
                } @else {
                    span .count { (account.uncovered.len()) }
                }
            }
            @if !self.threads.stray.is_empty() {
                a .entry href="#stray" { span .name { "Other threads" } (news::badge(self.news_among(&self.threads.stray))) (Self::thread_count(&self.threads.stray)) }
            }
        }
    }

    fn outline(&self, blocks: &[Block]) -> Markup {
        html! {
            ol {
                @for section in blocks.iter().filter_map(|block| self.account.section(&block.id)) {
                    @let block = section.placed.block;
                    li {
                        a .entry href={ "#b-" (block.id) } {
                            (state_icon(self.seen.state(&section.keys)))
                            span .name { span .number { (section.placed.number()) } " " (phrase(&block.claim)) }
                            (news::badge(self.news_of(section).map(|_| "new")))
                            (Self::thread_count(self.threads.on(block)))
                            @if section.is_critical {
                                span .star role="img" aria-label="critical path" title="critical path" { "◆" }
                            }
                        }
                        @if !block.children.is_empty() { (self.outline(&block.children)) }
                    }
                }
            }
        }
    }

    /// The reports of the jobs whose chains this revision answers for.
    fn reports(&self) -> Markup {
        let jobs = self.loaded.review.iter().flat_map(|review| &review.jobs);
        let jobs = jobs.filter(|job| job.state() == JobState::Recorded);
        let jobs: Vec<_> = jobs
            .filter_map(|job| Some((job, job.profile.as_ref()?)))
            .collect();
        html! {
            @if !jobs.is_empty() {
                nav #reports aria-label="Reports" {
                    h2 .label { "What ran" }
                    @for (job, profile) in jobs {
                        a .entry href=(permalink(self.visitor.site(), job.run_id, &profile.id)) {
                            span .name { (Text(&job.workflow)) " / " (Text(&job.name)) }
                        }
                    }
                }
            }
        }
    }
}
