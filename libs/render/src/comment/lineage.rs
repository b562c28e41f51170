//! The `lineage` layout.

use std::{collections::BTreeSet, fmt::Write};

use runprint_model::{activity::Activity, destination::Destination, text::counted};

use super::{
    chain::Chain,
    page::{Fold, Page},
    parts::{self, Blocks, Frame},
    wording,
};
use crate::{
    escape::in_html,
    tree::{Branch, Node},
};

const LEGEND: &str = "\
<pre>
<em>Runner.Worker</em>                ← runner scaffolding (italic)
└─ <strong>npm install</strong>               ← attributed to a workflow step (bold)
   └─ → registry.example[.]org  ← outbound connection, defanged
</pre>";
const CAPTION: &str = "<sub><i>Each fold ties a job's processes to the destinations that they \
    reached. The type shows attribution, never trust.</i></sub>";

pub fn write(page: &Page) -> String {
    let mut blocks = Blocks::new(page, wording::LINEAGE_HEADLINE);
    blocks.push(&provenance(page));
    blocks.explainer(page, wording::LINEAGE_EXPLAINER, &[LEGEND, CAPTION]);
    if page.head.pending {
        blocks.push(&format!("⏳ Run{}", wording::STILL_RECORDING));
    } else {
        let jobs = counted(page.recorded_jobs(), "job");
        blocks.push(&format!("<sub>{jobs} recorded on this commit</sub>"));
    }
    blocks.jobs(page, fold);
    blocks.finish()
}

fn provenance(page: &Page) -> String {
    let (start, commit) = (wording::PROVENANCE, &page.head.commit);
    if page.head.pending {
        return format!("{start}`{}`*", commit.short());
    }
    let link = parts::commit_link(page, commit);
    let when = match parts::recorded_at(page) {
        Some(time) if page.recorded_jobs() > 1 => format!(" through {time}"),
        Some(time) => format!(" · {time}"),
        None => String::new(),
    };
    format!("{start}{link} · recorded at the kernel{when}*")
}

fn fold(blocks: &mut Blocks, page: &Page, fold: &Fold) {
    let identity = parts::identity(page, fold.job, in_html);
    let actors = fold.main.iter().flat_map(|chain| chain.activities());
    let actors: BTreeSet<_> = actors
        .map(|it| (it.actor.ancestry(), it.actor.pid()))
        .collect();
    let processes = counted(actors.len(), "recorded process");
    let destinations = counted(fold.main.len(), "recorded destination");
    blocks.push(&format!(
        "<details><summary>{identity} — {processes} · {destinations}</summary>"
    ));
    let frame = Frame {
        open: &format!(
            "<pre>\n<em>{} · job</em>",
            parts::in_pre(&fold.job.name.label())
        ),
        close: "</pre>",
        labelled: true,
    };
    blocks.tree(page, &fold.main, &frame, line);
    blocks.permalink(page, fold.job, "View Run Profile in", '↗');
    blocks.push("</details>");
}

fn line(line: &mut String, prefix: &str, node: &Node<&Chain>) {
    line.push_str(prefix);
    match *node {
        Node::Process { name, level, below } => {
            parts::push_process(line, name, level, below);
            // A step labels the process that made the connection.
            let own = below.iter().filter(|chain| chain.path().len() == level + 1);
            for step in own.flat_map(|c| c.steps()).collect::<BTreeSet<_>>() {
                let _ = write!(line, "{}{}", wording::STEP_LABEL, parts::in_pre(&step));
            }
        }
        Node::Leaf(chain) => {
            let _ = write!(line, "→ {}", chain.shown());
            if let Some(tag) = chain.tag() {
                let _ = write!(line, " <em>({})</em>", tag.text());
            }
            let also: BTreeSet<_> = chain.activities().flat_map(Activity::other_names).collect();
            if !also.is_empty() {
                let names: Vec<_> = also.iter().map(Destination::shown).collect();
                let _ = write!(line, "{}{}", wording::ALSO_RECORDED, names.join(", "));
            }
        }
    }
}
