//! A tree, in a `<pre>` block or a diff fence.

use runprint_model::{
    destination::{NO_DESTINATION, Tag},
    text::ip_literal,
};

use super::{
    cursor::{Cursor, between, short_commit},
    statement::{Leaf, Mark, ParseError, StatedComment, Tree},
};
use crate::{comment::wording, escape::from_html};

/// Longer than any name that has been cut and escaped. Each leaf copies its path.
const MAX_NAME_BYTES: usize = 1024;

/// Reads a tree if one is next. For a fence, also gives the commit that it compares with.
pub fn parse(
    cursor: &mut Cursor,
    stated: &StatedComment,
) -> Result<(Tree, Option<String>), ParseError> {
    let mut reader = Reader::default();
    let mut baseline = None;
    let close = if !stated.is_lineage && cursor.skip("```diff") {
        let head = &stated.short_commit;
        baseline = Some(
            cursor.require(&format!("@@ {head} vs <commit> @@"), |line| {
                let (new, old) = between(line, "@@ ", " @@")?.split_once(" vs ")?;
                short_commit(old).filter(|_| new.eq_ignore_ascii_case(head))
            })?,
        );
        reader.fenced = true;
        "```"
    } else if cursor.skip("<pre>") {
        if stated.is_lineage {
            cursor.require("the job's label", |line| {
                between(line, "<em>", " · job</em>")
            })?;
            reader.labelled = true;
        }
        "</pre>"
    } else {
        return Ok((Tree::default(), None));
    };
    while cursor.peek() != Some(close) || reader.awaits_child {
        cursor.require("a line of the tree", |line| reader.line(line))?;
    }
    cursor.require_exact(close)?;
    Ok((reader.tree, baseline))
}

struct Process {
    name: String,
    bold: bool,
    steps: Vec<String>,
}

#[derive(Default)]
struct Reader {
    fenced: bool,
    /// The roots hang below the job's label.
    labelled: bool,
    /// The processes above the next line.
    open: Vec<Process>,
    /// A process is shown only for the sake of a leaf below it.
    awaits_child: bool,
    tree: Tree,
}

impl Reader {
    fn line(&mut self, line: &str) -> Option<()> {
        let (mark, line) = match line.split_at_checked(2) {
            _ if !self.fenced => (Mark::Plain, line),
            Some(("  ", rest)) => (Mark::Plain, rest),
            Some(("+ ", rest)) => (Mark::Added, rest),
            Some(("- ", rest)) => (Mark::Removed, rest),
            _ => return None,
        };
        let (depth, text) = indent(line)?;
        let depth = depth.checked_sub(self.labelled.into())?;
        if depth > self.open.len() || (self.awaits_child && depth < self.open.len()) {
            return None;
        }
        self.open.truncate(depth);
        self.awaits_child = !text.starts_with("→ ");
        match text.strip_prefix("→ ") {
            Some(text) => self.leaf(text, mark),
            None if mark == Mark::Plain => self.process(text),
            None => None,
        }
    }

    fn process(&mut self, text: &str) -> Option<()> {
        let (name, steps) = if self.fenced {
            (text.to_owned(), Vec::new())
        } else {
            let mut parts = text.split(wording::STEP_LABEL);
            let node = parts.next()?;
            let name = between(node, "<em>", "</em>").or(between(node, "<strong>", "</strong>"))?;
            (plain(name)?, parts.map(plain).collect::<Option<_>>()?)
        };
        let bold = !self.fenced && text.starts_with("<strong>");
        (name.len() <= MAX_NAME_BYTES).then(|| self.open.push(Process { name, bold, steps }))
    }

    fn leaf(&mut self, text: &str, mark: Mark) -> Option<()> {
        let text = text.replace("<em>(", "(").replace(")</em>", ")");
        let (text, also) = text
            .split_once(wording::ALSO_RECORDED)
            .unwrap_or((&text, ""));
        let tagged = |tag: Tag| Some((text.strip_suffix(&format!(" ({})", tag.text()))?, tag));
        let tagged = Tag::ALL.into_iter().find_map(tagged);
        let also = also.split(", ").filter(|name| !name.is_empty());
        self.tree.leaves.push(Leaf {
            path: self
                .open
                .iter()
                .map(|process| process.name.clone())
                .collect(),
            destination: destination(tagged.map_or(text, |(name, _)| name))?,
            tag: tagged.map(|(_, tag)| tag),
            mark,
            bold: self.open.last()?.bold,
            steps: self.open.last()?.steps.clone(),
            also_recorded: also.map(destination).collect::<Option<_>>()?,
        });
        Some(())
    }
}

/// The line's depth, from 0 for a root, and what follows its branch.
fn indent(line: &str) -> Option<(usize, &str)> {
    let (mut depth, mut rest) = (0, line);
    while let Some(after) = rest.strip_prefix("│  ").or(rest.strip_prefix("   ")) {
        (depth, rest) = (depth + 1, after);
    }
    match rest.strip_prefix("├─ ").or(rest.strip_prefix("└─ ")) {
        Some(text) => Some((depth + 1, text)),
        None => (!line.starts_with([' ', '│', '├', '└'])).then_some((0, line)),
    }
}

fn plain(html: &str) -> Option<String> {
    (!html.contains('<')).then(|| from_html(html))
}

fn destination(shown: &str) -> Option<String> {
    if shown == NO_DESTINATION {
        return Some(shown.to_owned());
    }
    let name = shown.replace("[.]", ".").to_ascii_lowercase();
    let one_word = !name.is_empty() && !name.contains(|c: char| c == '<' || c.is_whitespace());
    one_word.then(|| ip_literal(&name).map_or(name, |address| address.to_string()))
}
