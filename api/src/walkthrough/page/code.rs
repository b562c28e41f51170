//! Hunks and excerpts as tables of highlighted lines.

use maud::{Markup, html};
use runprint_model::text::counted;
use runprint_walkthrough::{CodeDiff, HunkId, LineKind, Reviewed, model::Excerpt};

use super::{Reading, highlight::Highlighter};
use crate::web::Text;

/// So many bytes count as one more line, since a line may have megabytes.
const BYTES_OF_A_LINE: usize = 400;

/// `ids` are of one file, and there is at least one.
pub fn file_name(diff: &CodeDiff, ids: &[HunkId]) -> Markup {
    let file = &diff.files[ids[0].file];
    let counts = ids.iter().map(|id| diff.hunk(*id).counts());
    let (added, removed) = counts.fold((0, 0), |sum, it| (sum.0 + it.0, sum.1 + it.1));
    html! {
        span .mono.file-name {
            @if !file.entry.previous_path.is_empty() { span .muted { (Text(&file.entry.previous_path)) " → " } }
            (Text(&file.entry.path))
        }
        @if matches!(&*file.entry.status, "added" | "removed" | "renamed" | "copied") {
            span .badge { (file.entry.status) }
        }
        @if added + removed > 0 {
            span .stat { span .plus { "+" (added) } " " span .minus { "−" (removed) } }
        }
        @if ids.len() < file.hunks.len() {
            span .stat { (ids.len()) " of " (counted(file.hunks.len(), "hunk")) }
        }
    }
}

impl Reading<'_> {
    /// A block's hunks, under their files' names.
    pub(super) fn hunks(&self, ids: &[HunkId], state: Reviewed) -> Markup {
        self.unread_first(ids, state, |ids| {
            html! {
                @for ids in ids.chunk_by(|a, b| a.file == b.file) {
                    div .diff {
                        h3 { (file_name(&self.account.diff, ids)) }
                        @for id in ids { (self.hunk(*id)) }
                    }
                }
            }
        })
    }

    pub(super) fn unnamed_hunks(&self, ids: &[HunkId], state: Reviewed) -> Markup {
        self.unread_first(
            ids,
            state,
            |ids| html! { div .diff { @for id in ids { (self.hunk(*id)) } } },
        )
    }

    /// Of what is partly read, only the rest is in the open.
    fn unread_first(
        &self,
        ids: &[HunkId],
        state: Reviewed,
        show: impl Fn(&[HunkId]) -> Markup,
    ) -> Markup {
        let is_folded = |id: &&HunkId| {
            state == Reviewed::Partly && self.seen.has(&self.account.diff.hunk(**id).key)
        };
        let (read, unread): (Vec<HunkId>, Vec<HunkId>) = ids.iter().partition(is_folded);
        html! {
            (show(&unread))
            @if !read.is_empty() {
                details .read {
                    summary { (counted(read.len(), "hunk")) " that you have read" }
                    (show(&read))
                }
            }
        }
    }

    fn hunk(&self, id: HunkId) -> Markup {
        let (path, hunk) = (
            &self.account.diff.files[id.file].entry.path,
            self.account.diff.hunk(id),
        );
        if let Some(omission) = hunk.omission {
            return html! { p .omitted { (omission.text()) "." } };
        }
        let is_alone = self.selection.is_files() && !self.selection.file.is_empty();
        let bytes: usize = hunk.lines.iter().map(|line| line.text.len()).sum();
        if !self
            .budget
            .spend(hunk.lines.len() + (bytes + hunk.header.len()) / BYTES_OF_A_LINE)
            && !is_alone
        {
            if !self.seen.has(&hunk.key) {
                self.budget.has_withheld.set(true);
            }
            return html! {
                p .omitted { "This page is full. " a href=(self.link("files", path)) { "Read hunk " (id.hunk + 1) " with its file" } "." }
            };
        }
        // Each side is parsed as the text that it is.
        let mut new = Highlighter::new(path, self.budget.until);
        let mut old = (hunk.counts().1 > 0).then(|| Highlighter::new(path, self.budget.until));
        let rows = hunk.lines.iter().map(|line| {
            let before = old.as_mut().filter(|_| line.old.is_some()).map(|old| old.line(line.text));
            let (class, sign, code) = match line.kind {
                LineKind::Context => (None, "", new.line(line.text)),
                LineKind::Added => (Some("add"), "+", new.line(line.text)),
                LineKind::Removed => (Some("del"), "−", before.unwrap_or_default()),
                LineKind::Remark => (Some("remark"), "", html! { (Text(line.text.trim())) }),
            };
            html! {
                tr class=[class] {
                    @for number in [line.old, line.new] { td .ln { @if let Some(number) = number { (number) } } }
                    td .sign { (sign) }
                    td { (code) }
                }
            }
        });
        html! {
            table .code {
                caption { span .number { "#" (id.hunk + 1) } " " (Text(&hunk.header.replace('\t', " "))) }
                @for row in rows { (row) }
            }
        }
    }

    pub(super) fn excerpt(&self, excerpt: &Excerpt) -> Markup {
        let mut highlighter = Highlighter::new(&excerpt.path, self.budget.until);
        html! {
            div .excerpt tabindex="0" {
                table .code {
                    @for (line, number) in excerpt.text.lines().zip(excerpt.first_line..) {
                        tr { td .ln { (number) } td { (highlighter.line(line)) } }
                    }
                }
            }
        }
    }
}
