//! Adds Runprint's action to a repository's workflows, and leaves every other byte as it is.

use std::{collections::BTreeSet, str::FromStr};

use runprint_walkthrough::yaml::{self, Node, Value};

pub const FOLDER: &str = ".github/workflows";
pub const REPORTING_FILE: &str = "runprint.yml";
const REPORTING: &str = include_str!("reporting_workflow.yml");
const LIST_START: &str = "workflows: [";

/// `OWNER/NAME/action@REF`.
#[derive(Debug, Clone)]
pub struct Action {
    path: String,
    git_ref: String,
}

impl FromStr for Action {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_plain = |it: &str| {
            !it.is_empty()
                && it
                    .chars()
                    .all(|it| it.is_ascii_alphanumeric() || "._-/".contains(it))
        };
        // As it is pasted from a workflow or a release's notes.
        let text = text
            .split(" #")
            .next()
            .unwrap_or(text)
            .trim()
            .trim_start_matches("- ")
            .trim_start_matches("uses:");
        let parts = text.trim().split_once('@');
        let parts = parts.filter(|(path, git_ref)| {
            is_plain(path)
                && is_plain(git_ref)
                && path.matches('/').count() == 2
                && path.ends_with("/action")
        });
        let (path, git_ref) =
            parts.ok_or("expected OWNER/runprint/action@COMMIT, as in the release's notes")?;
        Ok(Self {
            path: path.to_owned(),
            git_ref: git_ref.to_owned(),
        })
    }
}

pub struct Edited {
    pub text: String,
    /// By which the reporting workflow names it. `None` for one that only other workflows call.
    pub name: Option<String>,
    /// What was done, and what could not be.
    pub remarks: Vec<String>,
}

fn entries(node: &Node) -> impl Iterator<Item = (&Node, &Node)> {
    let items = if let Value::Map(items) = &node.value {
        &items[..]
    } else {
        &[]
    };
    items.chunks_exact(2).map(|pair| (&*pair[0], &*pair[1]))
}

fn text_of(node: &Node) -> &str {
    if let Value::Text(text) = &node.value {
        text
    } else {
        ""
    }
}

fn entry<'a>(node: &'a Node, key: &str) -> Option<(&'a Node, &'a Node)> {
    entries(node).find(|(name, _)| text_of(name) == key)
}

fn items(node: &Node) -> impl Iterator<Item = &Node> {
    let items = if let Value::List(items) = &node.value {
        &items[..]
    } else {
        &[]
    };
    items.iter().map(|it| &**it)
}

/// Of one word, a list of them, or a map's keys.
fn words(node: &Node) -> Vec<&str> {
    let all = [node]
        .into_iter()
        .chain(items(node))
        .chain(entries(node).map(|it| it.0));
    all.map(text_of).filter(|it| !it.is_empty()).collect()
}

/// The error says why `text` is no workflow.
pub fn add_action(file_name: &str, text: &str, action: &Action) -> Result<Edited, String> {
    let parsed = yaml::parse(text.trim_start_matches('\u{feff}'));
    if let Some(problem) = parsed.problems.last().filter(|_| !parsed.is_whole) {
        return Err(format!("line {} is not valid YAML", problem.line));
    }
    let root = parsed.root.ok_or("it is empty")?;
    let (_, jobs) = entry(&root, "jobs").ok_or("it has no jobs")?;
    let lines: Vec<_> = text.split_inclusive('\n').collect();
    let (mut places, mut remarks) = (BTreeSet::new(), Vec::new());
    for (name, job) in entries(jobs) {
        let Some((key, steps)) = entry(job, "steps") else {
            continue;
        };
        let is_ours = |it: &Node| {
            entry(it, "uses")
                .is_some_and(|(_, it)| text_of(it).starts_with(&format!("{}@", action.path)))
        };
        let labels = entry(job, "runs-on").map(|it| words(it.1).concat().to_lowercase());
        let remark = if items(steps).any(is_ours) {
            continue;
        } else if entry(job, "container").is_some() {
            "left out, since it runs in a container"
        } else if labels.is_some_and(|it| {
            ["windows", "macos", "slim"]
                .iter()
                .any(|word| it.contains(word))
        }) {
            "left out, since its runner has no eBPF"
        } else if let Some(indent) = indent_of_steps(&lines, key.line) {
            places.insert((key.line, indent));
            "added the action"
        } else if steps.line < key.line {
            // An alias of steps that stand above, and get the action there.
            continue;
        } else {
            "left out, since its steps are not one to a line: add the action by hand"
        };
        remarks.push(format!("{}: {remark}", text_of(name)));
    }
    let mut edited: Vec<String> = lines.iter().map(|it| (*it).to_owned()).collect();
    for (line, indent) in places.into_iter().rev() {
        let end = if lines[line - 1].ends_with("\r\n") {
            "\r\n"
        } else {
            "\n"
        };
        edited.insert(
            line,
            format!("{indent}- uses: {}@{}{end}", action.path, action.git_ref),
        );
    }

    let events = entry(&root, "on").map(|it| words(it.1)).unwrap_or_default();
    if events.contains(&"pull_request") && !events.contains(&"push") {
        remarks.push("it must run on pushes to the base branch too, or its jobs have nothing to be compared with".to_owned());
    }
    let name = entry(&root, "name").map(|it| text_of(it.1).to_owned());
    let name = name.unwrap_or_else(|| format!("{FOLDER}/{file_name}"));
    Ok(Edited {
        text: edited.concat(),
        name: (events != ["workflow_call"]).then_some(name),
        remarks,
    })
}

/// If the key on this line, counted from 1, is followed by a list with dashes: what stands before those.
fn indent_of_steps<'a>(lines: &[&'a str], key_line: usize) -> Option<&'a str> {
    let is_blank = |it: &str| it.trim().is_empty() || it.trim().starts_with('#');
    let (_, rest) = lines.get(key_line - 1)?.split_once(':')?;
    let mut words = rest.split_whitespace().filter(|it| !it.starts_with('&'));
    words.next().is_none_or(is_blank).then_some(())?;
    let first = lines[key_line..].iter().find(|it| !is_blank(it))?;
    let (indent, _) = first.split_once('-')?;
    indent.trim().is_empty().then_some(indent)
}

/// A new reporting workflow, or the `existing` one with only its list of workflows replaced.
pub fn reporting(
    existing: Option<&str>,
    names: &BTreeSet<String>,
    action: &Action,
) -> Result<String, String> {
    // GitHub reads the names as patterns.
    let escaped = |name: &String| {
        let each = name
            .chars()
            .flat_map(|it| ["*?+[]!\\".contains(it).then_some('\\'), Some(it)]);
        serde_json::Value::from(each.flatten().collect::<String>()).to_string()
    };
    let list = names.iter().map(escaped).collect::<Vec<_>>().join(", ");
    let new = REPORTING.replace(
        "ACTION",
        &format!("{}/report@{}", action.path, action.git_ref),
    );
    let text = existing.unwrap_or(&new);
    let line = text
        .lines()
        .map(str::trim)
        .find(|it| it.starts_with(LIST_START) && it.ends_with(']'));
    let line =
        line.ok_or_else(|| format!("make its list of workflows this one by hand: [{list}]"))?;
    Ok(text.replacen(line, &format!("{LIST_START}{list}]"), 1))
}
