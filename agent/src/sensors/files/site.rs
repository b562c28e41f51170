//! Where a job works: its workspace, what Git tracks there, its runner's folder, and the other
//! names that the job has given these.

use std::{
    collections::{BTreeMap, HashSet},
    hash::Hasher,
    io::{self, BufReader},
    path::{Path, PathBuf},
};

use fnv::FnvHasher;
use runprint_model::{text, v1::GapKind};
use serde::{Deserialize, Serialize};

use super::{git_index, pattern::PathPattern};
use crate::{
    batcher::Batcher,
    kernel::{Marks, abi},
    procfs::{Proc, Root},
};

const MAX_TRACKED: usize = 1_000_000;
const MAX_CHECKOUTS: usize = 1024;
const MAX_ALIASES: usize = 4096;
/// Of one index. A checkout writes it a few times.
const MAX_READINGS: u32 = 16;
/// Of a checkout below the workspace.
const MAX_DEPTH: usize = 2;

/// Root first.
pub type Names = Vec<String>;

#[derive(Debug, Default, Serialize, Deserialize)]
struct Checkout {
    /// The one that made it. A later step cannot make a file count as tracked.
    step: u64,
    readings: u32,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Site {
    /// A process that sees the files as the job's root does.
    viewer: u32,
    #[serde(skip)]
    view: Option<Root>,
    workspace: PathBuf,
    /// Its last two names, which are the same in a container and through a link.
    landmark: Names,
    runner: Names,
    /// Patterns, from that folder on.
    runner_files: Vec<String>,
    /// The name of the folder that holds each action as `OWNER/NAME/REF`.
    pub actions_folder: String,
    /// By their folder in the workspace.
    checkouts: BTreeMap<String, Checkout>,
    /// Hashes of the tracked files and their folders, as paths in the workspace.
    tracked: HashSet<u64>,
    /// Links and mounts that lead to tracked folders, each with where it leads.
    aliases: BTreeMap<String, Names>,
    pub marks: Marks,
    #[serde(skip)]
    pub has_new_marks: bool,
}

fn hash(path: &str) -> u64 {
    let mut hasher = FnvHasher::default();
    hasher.write(path.as_bytes());
    hasher.finish()
}

fn names_of(path: &Path) -> Names {
    let names = path
        .iter()
        .map(|name| text::from_job(name.as_encoded_bytes()));
    names.filter(|name| name != "/").collect()
}

impl Site {
    pub fn seen_by(viewer: Proc) -> Self {
        Self {
            viewer: viewer.0,
            view: viewer.root(),
            ..Self::default()
        }
    }

    pub fn view(&mut self) -> Option<&Root> {
        self.view = self.view.take().or_else(|| Proc(self.viewer).root());
        self.view.as_ref()
    }

    pub fn has_workspace(&self) -> bool {
        !self.landmark.is_empty()
    }

    pub fn set_workspace(&mut self, path: &Path) {
        let names = names_of(path);
        self.landmark = names[names.len().saturating_sub(2)..].to_vec();
        path.clone_into(&mut self.workspace);
        for name in &self.landmark {
            self.marks.add(name, abi::MARK_SOURCE_FOLDER);
        }
        self.has_new_marks = true;
    }

    /// `files` are patterns below the folder.
    pub fn set_runner(&mut self, folder: &Path, files: Vec<String>) {
        for pattern in files.iter().filter_map(|it| it.parse::<PathPattern>().ok()) {
            pattern.add_to(&mut self.marks, abi::MARK_CHANGE);
        }
        (self.runner, self.runner_files, self.has_new_marks) = (names_of(folder), files, true);
    }

    pub fn is_runners(&self, path: &[String]) -> bool {
        let Some([first, rest @ ..]) = path.strip_prefix(&self.runner[..]) else {
            return false;
        };
        self.runner_files
            .iter()
            .any(|file| match file.strip_suffix("/**") {
                Some(folder) => folder == first,
                None => file == first && rest.is_empty(),
            })
    }

    pub fn in_workspace<'p>(&self, path: &'p [String]) -> Option<&'p [String]> {
        if !self.has_workspace() {
            return None;
        }
        let start = path
            .windows(self.landmark.len())
            .position(|names| names == self.landmark)?;
        path.strip_prefix(&names_of(&self.workspace)[..])
            .or(Some(&path[start + self.landmark.len()..]))
    }

    pub fn is_tracked(&self, path: &[String]) -> bool {
        self.in_workspace(path)
            .is_some_and(|inside| self.tracked.contains(&hash(&inside.join("/"))))
    }

    pub fn shown(&self, path: &[String]) -> String {
        match self.in_workspace(path) {
            Some([]) => ".".to_owned(),
            Some(inside) => inside.join("/"),
            None => format!("/{}", path.join("/")),
        }
    }

    /// The path by which [`Self::view`] finds it, if it does.
    pub fn as_viewed(&self, path: &[String], is_contained: bool) -> Option<String> {
        match self.in_workspace(path) {
            Some(inside) => Some(format!("{}/{}", self.workspace.display(), inside.join("/"))),
            None => (!is_contained).then(|| path.join("/")),
        }
    }

    /// The step that made the innermost checkout around this path of the workspace.
    pub fn checkout_step(&self, inside: &[String]) -> Option<u64> {
        let mut folders = (0..=inside.len())
            .rev()
            .map(|length| inside[..length].join("/"));
        folders.find_map(|folder| Some(self.checkouts.get(&folder)?.step))
    }

    pub fn is_checkout(&self, inside: &[String]) -> bool {
        self.checkouts.contains_key(&inside.join("/"))
    }

    /// Follows the job's own links in all but the last name.
    pub fn resolve(&self, base: &[String], text: &str) -> Names {
        let mut path = if text.starts_with('/') {
            Vec::new()
        } else {
            base.to_vec()
        };
        for name in text.split('/').filter(|name| !["", "."].contains(name)) {
            if matches!(&path[..], [proc, _, root] if proc == "proc" && root == "root") {
                path.clear();
            }
            self.follow(&mut path);
            match name {
                ".." => drop(path.pop()),
                _ => path.push(name.to_owned()),
            }
        }
        path
    }

    pub fn follow(&self, path: &mut Names) {
        if let Some(target) = self.aliases.get(&path.join("/")) {
            path.clone_from(target);
        }
    }

    /// False if there was no room for it.
    pub fn add_alias(&mut self, link: &[String], target: Names) -> bool {
        let is_above = target.last() == self.landmark.first();
        let is_wanted =
            is_above || self.in_workspace(&target) == Some(&[]) || self.is_tracked(&target);
        let has_room = self.aliases.len() < MAX_ALIASES;
        if is_wanted && has_room {
            self.aliases.insert(link.join("/"), target);
        }
        has_room || !is_wanted
    }

    /// Of a container, given its first process.
    pub fn add_mounts(&mut self, first: Proc) {
        for (source, point) in first.mounts() {
            self.add_alias(&names_of(point.as_ref()), names_of(source.as_ref()));
        }
    }

    /// Git has put a file at this path of the workspace, which may be an index.
    pub fn notice_index(&mut self, inside: &[String], step: u64, out: &mut Batcher) {
        let names: Vec<_> = inside.iter().map(String::as_str).collect();
        let folder = match &names[..] {
            [folder @ .., ".git", "index"] if folder.len() <= MAX_DEPTH => folder.join("/"),
            [".git", "modules", submodule @ .., "index"] => submodule.join("/"),
            _ => return,
        };
        if self.checkouts.len() >= MAX_CHECKOUTS && !self.checkouts.contains_key(&folder) {
            return out.gap(GapKind::LimitReached, "checkouts");
        }
        let checkout = self
            .checkouts
            .entry(folder.clone())
            .or_insert(Checkout { step, readings: 0 });
        if checkout.step != step || checkout.readings == MAX_READINGS {
            return;
        }
        checkout.readings += 1;
        let index = self.workspace.join(names.join("/"));
        if [20, 32]
            .into_iter()
            .all(|id_bytes| self.read_index(&index, &folder, id_bytes).is_err())
        {
            out.gap(GapKind::FileUnknown, "a Git index that cannot be read");
        }
        if self.tracked.len() >= MAX_TRACKED {
            out.gap(GapKind::LimitReached, "tracked files");
        }
    }

    /// One that has gone was a test's own, and tracks nothing.
    fn read_index(&mut self, index: &Path, folder: &str, id_bytes: usize) -> io::Result<()> {
        let Some(file) = self.view().and_then(|view| view.open(index)) else {
            return Ok(());
        };
        self.has_new_marks = true;
        self.tracked.insert(hash(folder));
        git_index::read(BufReader::new(file), id_bytes, |path| {
            let mut inside = folder.to_owned();
            let mut names = path.split(|byte| *byte == b'/').peekable();
            while let Some(name) = names.next() {
                inside.extend([
                    if inside.is_empty() { "" } else { "/" },
                    &text::from_job(name),
                ]);
                if self.tracked.insert(hash(&inside)) {
                    let mark = names
                        .peek()
                        .map_or(abi::MARK_SOURCE, |_| abi::MARK_SOURCE_FOLDER);
                    self.marks.add(name, mark);
                }
            }
            self.tracked.len() < MAX_TRACKED
        })
    }
}
