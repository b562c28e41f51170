//! The lines that all layouts have.

use std::borrow::Cow;

use runprint_diff::HeadJob;
use runprint_model::{
    CommitSha,
    capture::causes,
    inert::{MAX_NAME_CHARS, cut, is_plain, shown_name},
    time,
};

use super::{
    chain::Chain,
    page::{Body, Fold, Hidden, JobRow, Page},
    wording::{self, BUDGET, count},
};
use crate::{
    escape::{in_html, in_paragraph},
    tree::{Branch, Lines, Node},
};

/// A comment as it is written: blocks with a blank line between them.
pub struct Blocks(String);

impl Blocks {
    /// Starts with the markers and, right below them, the headline.
    pub fn new(page: &Page, headline: &str) -> Self {
        let state = if page.head.pending {
            wording::PENDING_MARKER
        } else {
            wording::RECORDED_MARKER
        };
        // With no pin, a gate that knows only the contract finds no record for the head.
        let pin = if page.is_incomplete {
            wording::INCOMPLETE_MARKER
        } else {
            wording::COMMIT_MARKER
        };
        let public_url = page.options.public_url.as_ref();
        let host = public_url.map_or("runprint", |url| url.host());
        let (marker, commit) = (wording::MARKER, &page.head.commit);
        let mut text = format!("{marker}\n{state}{host} -->\n{pin}{commit} -->\n");
        if let Some(json) = &page.summary {
            text.extend([wording::SUMMARY_MARKER, json, " -->\n"]);
        }
        Self(text + headline + "\n")
    }

    pub fn push(&mut self, block: &str) {
        self.0.extend(["\n", block, "\n"]);
    }

    pub fn finish(self) -> String {
        self.0
    }

    /// Writes the kept leaves of a tree between `open` and `close`, then says what was cut.
    pub fn tree(&mut self, page: &Page, chains: &[Chain], frame: &Frame, label: Label) {
        let kept: Vec<_> = chains.iter().filter(|c| c.rank < page.room).collect();
        if !kept.is_empty() {
            self.push(frame.open);
            let mut lines = if frame.labelled {
                Lines::below_label(&kept)
            } else {
                Lines::new(&kept)
            };
            while let Some((prefix, node)) = lines.next_line() {
                // This draft will be thrown away, and a job can make it enormous.
                if self.0.len() > BUDGET {
                    return;
                }
                label(&mut self.0, prefix, &node);
                self.0.push('\n');
            }
            self.0.push_str(frame.close);
            self.0.push('\n');
        }
        if kept.len() < chains.len() {
            let (shown, all) = (kept.len(), chains.len());
            self.push(&format!(
                "<sub>rendered {shown} of {all} destination associations</sub>"
            ));
        }
    }

    /// Writes every job: `write_fold` for those with a tree, and a line for the rest.
    pub fn jobs(&mut self, page: &Page, write_fold: fn(&mut Self, &Page, &Fold)) {
        for JobRow { job, body, .. } in page.rows.iter().filter(|e| e.hidden.is_none()) {
            if self.0.len() > BUDGET {
                return;
            }
            match body {
                Body::Notice(words) => self.notice(page, job, &format!("{words}.")),
                Body::Fold(fold) => {
                    if fold.main.is_empty() && fold.substrate.is_empty() {
                        self.notice(page, job, wording::NO_EGRESS);
                    } else {
                        write_fold(self, page, fold);
                    }
                    self.incomplete(page, job);
                }
            }
        }
        self.hidden_jobs(page);
        if page.head.nothing_ran() {
            self.push(wording::NOTHING_RAN);
        } else if page.head.has_no_record() {
            self.push(wording::NOTHING_RECORDED);
        }
    }

    fn notice(&mut self, page: &Page, job: &HeadJob, words: &str) {
        let identity = identity(page, job, in_paragraph);
        self.push(&format!("<sub>{identity} — {words}</sub>"));
    }

    fn incomplete(&mut self, page: &Page, job: &HeadJob) {
        const NAMED: usize = 3;
        let causes = causes(job.latest());
        let code = |detail: &str| format!("<code>{}</code>", in_paragraph(&cut(detail)));
        let mut texts: Vec<_> = causes.iter().take(NAMED).map(|c| c.text(code)).collect();
        if causes.len() > NAMED {
            texts.push(format!("and {} more", causes.len() - NAMED));
        }
        if !texts.is_empty() {
            let words = format!("{}{}.", wording::CAPTURE_INCOMPLETE, texts.join("; "));
            self.notice(page, job, &words);
        }
    }

    fn hidden_jobs(&mut self, page: &Page) {
        for kind in [Hidden::Unchanged, Hidden::Overflow] {
            let entries = || page.rows.iter().filter(|e| e.hidden == Some(kind));
            let folds = || entries().filter_map(JobRow::fold);
            let chains = count(folds().flat_map(Fold::leaves).count(), "chain");
            match (entries().count(), kind) {
                (0, _) => {}
                (jobs, Hidden::Unchanged) => {
                    let jobs = count(jobs, "unchanged job");
                    self.push(&format!("<sub>{jobs} not shown · {chains}</sub>"));
                }
                (jobs, Hidden::Overflow) => {
                    let (jobs, recorded) = (count(jobs, "more job"), folds().count());
                    let added: usize = folds().map(|fold| fold.added).sum();
                    let removed: usize = folds().map(|fold| fold.removed).sum();
                    let delta = match added + removed {
                        0 => String::new(),
                        _ => format!(" · +{added}&nbsp;−{removed}"),
                    };
                    self.push(&format!(
                        "<sub>{jobs} not shown · {recorded}&nbsp;recorded · {chains}{delta}</sub>"
                    ));
                }
            }
        }
    }

    /// The link to the report page, worded as `before`, the brand and `arrow`.
    pub fn permalink(&mut self, page: &Page, job: &HeadJob, before: &str, arrow: char) {
        let run = job.run_id;
        let Some((url, profile)) = page.options.public_url.as_ref().zip(job.latest.first()) else {
            return;
        };
        if run == 0 || !(1..=128).contains(&profile.id.len()) {
            return;
        }
        let id: String = url::form_urlencoded::byte_serialize(profile.id.as_bytes()).collect();
        let id = id.replace("garnet-", "garnet%2D");
        let (open, brand) = (wording::PERMALINK, in_html(&cut(&page.options.brand)));
        self.push(&format!(
            "{open}{url}/public/runs/{run}?profile={id}&amp;utm_source=github&amp;\
             utm_medium=pr_comment\">{before} {brand} {arrow}</a></sub></p>"
        ));
    }

    pub fn explainer(&mut self, page: &Page, summary: &str, blocks: &[&str]) {
        let open = page.news.is_none() && (page.head.pending || page.options.explainer_open);
        self.push(&format!("{}{summary}", details(open)));
        for block in blocks {
            self.push(block);
        }
        self.push("</details>");
    }
}

/// What stands around a tree.
pub struct Frame<'a> {
    pub open: &'a str,
    pub close: &'a str,
    /// The last line of `open` is the tree's root.
    pub labelled: bool,
}

/// Appends a tree's line, given its prefix and its node.
pub type Label = fn(&mut String, &str, &Node<&Chain>);

pub fn details(open: bool) -> &'static str {
    if open { "<details open>" } else { "<details>" }
}

/// `workflow / job ↗`, escaped by `inert` for where it will stand.
pub fn identity(page: &Page, job: &HeadJob, inert: fn(&str) -> String) -> String {
    let mut label = format!("<code>{}</code>", inert(&cut(&job.name.label())));
    if let (Some(url), run @ 1..) = (&page.head.repository_url, job.run_id) {
        let attempt = match job.run_attempt {
            0 | 1 => String::new(),
            attempt => format!("/attempts/{attempt}"),
        };
        label = format!("<a href=\"{url}/actions/runs/{run}{attempt}\">{label}&nbsp;↗</a>");
    }
    match job.name.workflow.as_str() {
        "" => label,
        workflow => format!("<code>{}</code> / {label}", inert(&cut(workflow))),
    }
}

pub fn commit_link(page: &Page, commit: &CommitSha) -> String {
    match &page.head.repository_url {
        Some(url) => format!("[`{}`]({url}/commit/{commit})", commit.short()),
        None => format!("`{}`", commit.short()),
    }
}

/// When the last job ended.
pub fn recorded_at(page: &Page) -> Option<String> {
    let ends = page.head.jobs.iter().flat_map(HeadJob::latest);
    let ends = ends.filter_map(|profile| profile.ended_at);
    let last = ends.filter_map(time::to_instant).max()?;
    Some(last.strftime("%Y-%m-%d %H:%M:%S UTC").to_string())
}

/// A name inside `<pre>`.
pub fn in_pre(name: &str) -> Cow<'_, str> {
    if name.len() <= MAX_NAME_CHARS && is_plain(name) {
        return name.into();
    }
    in_html(&shown_name(name)).into()
}

/// A process inside `<pre>`: bold if any chain through it attributes it to a step.
pub fn push_process(line: &mut String, name: &str, level: usize, below: &[&Chain]) {
    let bold = |chain: &&Chain| chain.path().len() - level <= chain.attributed();
    if below.iter().any(bold) {
        line.extend(["<strong>", &in_pre(name), "</strong>"]);
    } else {
        line.extend(["<em>", &in_pre(name), "</em>"]);
    }
}
