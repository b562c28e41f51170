//! A pull request's diff as hunks, each with a key that depends on its content alone.

use std::collections::HashMap;

use crate::{
    Key, limits,
    model::{Cover, File},
};

pub struct CodeDiff<'a> {
    pub files: Vec<ChangedFile<'a>>,
    by_path: HashMap<&'a str, usize>,
}

pub struct ChangedFile<'a> {
    pub entry: &'a File,
    /// Never empty: a change with no lines to show is one hunk with an [`Omission`].
    pub hunks: Vec<Hunk<'a>>,
}

/// Positions in [`CodeDiff::files`] and [`ChangedFile::hunks`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct HunkId {
    pub file: usize,
    pub hunk: usize,
}

pub struct Hunk<'a> {
    /// The whole `@@` line.
    pub header: &'a str,
    pub lines: Vec<Line<'a>>,
    pub omission: Option<Omission>,
    pub key: Key,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Line<'a> {
    pub kind: LineKind,
    /// Its number before and after the change, where it has one.
    pub old: Option<u32>,
    pub new: Option<u32>,
    pub text: &'a str,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LineKind {
    Context,
    Added,
    Removed,
    /// Git's `\ No newline at end of file`.
    Remark,
}

/// Why a change has no lines.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Omission {
    /// GitHub gives the same entry for a binary file, an empty one, a change of mode, and a
    /// file past its limit for one reply.
    NoText,
    /// The same for a file that was renamed.
    Renamed,
    TooLarge,
    /// The patch has fewer lines than GitHub counts.
    Cut,
}

impl Omission {
    pub fn text(self) -> &'static str {
        match self {
            Self::NoText => {
                "GitHub gives no lines: the file is binary or empty, only its mode changed, \
                 or the diff is too large"
            }
            Self::Renamed => "renamed; GitHub gives no changed lines",
            Self::TooLarge => "the diff of this file is too large, and is not shown",
            Self::Cut => "GitHub cut the diff of this file short; the rest is not shown",
        }
    }
}

impl<'a> CodeDiff<'a> {
    pub fn new(entries: &'a [File]) -> Self {
        let paths = entries.iter().map(|entry| entry.path.as_str());
        Self {
            files: entries.iter().map(ChangedFile::new).collect(),
            by_path: paths.zip(0..).collect(),
        }
    }

    /// Readies GitHub's list for storing: drops the patches that pass [`limits::DIFF_BYTES`],
    /// and joins the two entries of a file that became a link or the reverse.
    pub fn bounded(listed: Vec<File>) -> Vec<File> {
        let mut room = limits::DIFF_BYTES;
        let mut entries: Vec<File> = Vec::new();
        for mut entry in listed {
            match room.checked_sub(entry.patch.len()) {
                Some(left) => room = left,
                None => entry.patch = String::new(),
            }
            match entries.last_mut().filter(|last| last.path == entry.path) {
                Some(last) => {
                    last.patch = format!("{}\n{}", last.patch, entry.patch);
                    last.additions += entry.additions;
                    last.deletions += entry.deletions;
                    last.blob_sha.push_str(&entry.blob_sha);
                    "changed".clone_into(&mut last.status);
                }
                None => entries.push(entry),
            }
        }
        entries
    }

    pub fn position(&self, path: &str) -> Option<usize> {
        self.by_path.get(path).copied()
    }

    pub fn hunk(&self, id: HunkId) -> &Hunk<'a> {
        &self.files[id.file].hunks[id.hunk]
    }

    pub fn ids_of(&self, file: usize) -> impl Iterator<Item = HunkId> + use<> {
        (0..self.files[file].hunks.len()).map(move |hunk| HunkId { file, hunk })
    }

    pub fn ids(&self) -> impl Iterator<Item = HunkId> {
        (0..self.files.len()).flat_map(|file| self.ids_of(file))
    }

    /// Each once, in the author's order.
    pub fn covered(&self, covers: &[Cover]) -> Vec<HunkId> {
        let mut ids = Vec::new();
        for cover in covers {
            let Some(file) = self.position(&cover.path) else {
                continue;
            };
            if cover.hunks.is_empty() {
                ids.extend(self.ids_of(file));
            }
            let listed = cover
                .hunks
                .iter()
                .filter_map(|&n| (n as usize).checked_sub(1));
            let listed = listed.filter(|&hunk| hunk < self.files[file].hunks.len());
            ids.extend(listed.map(|hunk| HunkId { file, hunk }));
        }
        let mut known = std::collections::HashSet::new();
        ids.retain(|id| known.insert(*id));
        ids
    }

    /// As a document names it, such as `src/journal.rs#2`.
    pub fn name(&self, id: HunkId) -> String {
        format!("{}#{}", self.files[id.file].entry.path, id.hunk + 1)
    }
}

impl<'a> ChangedFile<'a> {
    fn new(entry: &'a File) -> Self {
        let mut hunks = parse(entry);
        let (added, removed) = hunks
            .iter()
            .map(Hunk::counts)
            .fold((0, 0), |sum, hunk| (sum.0 + hunk.0, sum.1 + hunk.1));
        let lacks_lines = added < entry.additions as usize || removed < entry.deletions as usize;
        let omission = match (hunks.is_empty(), lacks_lines) {
            (true, true) => Some(Omission::TooLarge),
            (true, false) if entry.previous_path.is_empty() => Some(Omission::NoText),
            (true, false) => Some(Omission::Renamed),
            (false, true) => Some(Omission::Cut),
            (false, false) => None,
        };
        if omission.is_some() {
            // With no lines to go by, the file's whole content stands for them.
            let counts = format!("+{} -{}", entry.additions, entry.deletions);
            let (path, previous) = (&*entry.path, &*entry.previous_path);
            let key = Key::of([
                "file",
                path,
                previous,
                &entry.status,
                &entry.blob_sha,
                &counts,
            ]);
            hunks.push(Hunk {
                header: "",
                lines: Vec::new(),
                omission,
                key,
            });
        }
        tell_twins_apart(&mut hunks);
        Self { entry, hunks }
    }
}

impl Hunk<'_> {
    /// Added and removed lines.
    pub fn counts(&self) -> (usize, usize) {
        let count = |kind| self.lines.iter().filter(|line| line.kind == kind).count();
        (count(LineKind::Added), count(LineKind::Removed))
    }

    /// One line by which an author can tell which it is.
    pub fn describe(&self) -> String {
        let (added, removed) = self.counts();
        match self.omission {
            Some(omission) => omission.text().to_owned(),
            None => format!("+{added} -{removed} {:.100}", self.header.trim_end()),
        }
    }
}

/// When a file gains one more of the same hunk, nothing says which is the new one. So the
/// number of twins is part of their keys, and all of them are then unread.
fn tell_twins_apart(hunks: &mut [Hunk]) {
    let mut twins: HashMap<Key, Vec<usize>> = HashMap::new();
    for (index, hunk) in hunks.iter().enumerate() {
        twins.entry(hunk.key.clone()).or_default().push(index);
    }
    for (key, indices) in twins.iter().filter(|(_, indices)| indices.len() > 1) {
        for (rank, &index) in indices.iter().enumerate() {
            let place = format!("{rank} of {}", indices.len());
            hunks[index].key = Key::of(["twin", key.as_str(), &place]);
        }
    }
}

/// A key takes the lines around a change too, so that the same line in another place is
/// another hunk. It leaves out the header, which moves when anything above it does.
fn parse(entry: &File) -> Vec<Hunk<'_>> {
    let mut raw: Vec<(&str, Vec<&str>)> = Vec::new();
    // Not `lines`, which would hide a change of line ends.
    for line in entry.patch.split_terminator('\n') {
        match raw.last_mut() {
            _ if line.starts_with("@@ ") => raw.push((line, Vec::new())),
            Some((_, body)) => body.push(line),
            None => {}
        }
    }
    let hunks = raw.into_iter().map(|(header, body)| {
        let file = ["hunk", &entry.path, &entry.previous_path];
        Hunk {
            header,
            lines: number(header, &body),
            omission: None,
            key: Key::of(file.into_iter().chain(body)),
        }
    });
    hunks.collect()
}

fn number<'a>(header: &str, body: &[&'a str]) -> Vec<Line<'a>> {
    let start = |sign: char| {
        let range = header.split(' ').find_map(|word| word.strip_prefix(sign));
        let digits = range.and_then(|range| range.split(',').next());
        digits
            .and_then(|digits| digits.parse().ok())
            .unwrap_or(1_u32)
    };
    let (mut old, mut new) = (start('-')..=u32::MAX, start('+')..=u32::MAX);
    let lines = body.iter().map(|line| {
        let (kind, old, new) = match line.as_bytes().first() {
            Some(b'+') => (LineKind::Added, None, new.next()),
            Some(b'-') => (LineKind::Removed, old.next(), None),
            Some(b'\\') => (LineKind::Remark, None, None),
            _ => (LineKind::Context, old.next(), new.next()),
        };
        let text = line.strip_prefix(['+', '-', '\\', ' ']).unwrap_or(line);
        Line {
            kind,
            old,
            new,
            text,
        }
    });
    lines.collect()
}
