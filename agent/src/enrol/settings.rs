//! The agent's settings file and the credentials beside it, all of which only root can read.
//! What an operator wrote in the file stays as it is, comments too.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::OsString,
    fs::DirBuilder,
    os::unix::fs::{DirBuilderExt, MetadataExt},
    path::{Path, PathBuf},
};

use anyhow::{Context, anyhow, ensure};
use runprint_model::saved;
use tempfile::TempDir;
use toml_edit::{DocumentMut, Item, TableLike, Value};

use crate::folder::{Access, Content, Folder};

pub const DEFAULT_DIRECTORY: &str = "/etc/runprint";
const MAX_BYTES: usize = 1 << 20;
const FILE: &str = "agent.toml";
/// So that `unenrol` finds a runner that had to be named.
const RUNNERS_FILE: &str = "agent-runners";
/// The flags whose files are copied here, and the names of the copies.
const COPIES: [(&str, &str); 4] = [
    ("token-file", "agent-token"),
    ("ca-file", "agent-ca.pem"),
    ("client-cert-file", "agent-cert.pem"),
    ("client-key-file", "agent-key.pem"),
];
const ROOT_ONLY: Access = Access {
    uid: 0,
    gid: 0,
    mode: 0o600,
};

pub struct StoredSettings {
    folder: Folder,
}

/// Settings that are not stored yet.
pub struct Draft {
    document: DocumentMut,
    directory: PathBuf,
    /// By flag: the copy's name and content.
    copies: BTreeMap<&'static str, (&'static str, Vec<u8>)>,
}

fn write(folder: &Folder, name: &str, bytes: impl Into<Vec<u8>>) -> anyhow::Result<bool> {
    let (bytes, access) = (bytes.into(), ROOT_ONLY);
    let written = folder.write(name, &Content { bytes, access });
    written.with_context(|| folder.path().display().to_string())
}

impl StoredSettings {
    pub fn open(directory: &Path) -> anyhow::Result<Self> {
        const GROUP_AND_OTHERS_WRITE: u32 = 0o022;
        let shown = directory.display();
        let made = DirBuilder::new()
            .recursive(true)
            .mode(0o755)
            .create(directory);
        let folder = made.and_then(|()| Folder::open(directory));
        let folder = folder.with_context(|| format!("cannot use {shown}"))?;
        let metadata = folder.metadata()?;
        ensure!(
            metadata.uid() == 0 && metadata.mode() & GROUP_AND_OTHERS_WRITE == 0,
            "a job could change what is in {shown}: run `chown root` and `chmod go-w` on it"
        );
        Ok(Self { folder })
    }

    pub fn directory(&self) -> &Path {
        self.folder.path()
    }

    pub fn file(&self) -> PathBuf {
        self.folder.path().join(FILE)
    }

    fn text(&self, name: &str) -> anyhow::Result<String> {
        let place = || self.folder.path().display().to_string();
        let content = self.folder.read(name).with_context(place)?;
        let bytes = content.map(|content| content.bytes).unwrap_or_default();
        saved::decode(&bytes, MAX_BYTES).with_context(|| format!("{}/{name}", place()))
    }

    pub fn draft(&self) -> anyhow::Result<Draft> {
        let text = self.text(FILE)?;
        // Not the error's own text, which quotes the line, and with it perhaps a password.
        let document = text.parse().map_err(|error: toml_edit::TomlError| {
            let before = text.bytes().take(error.span().map_or(0, |span| span.start));
            let line = before.filter(|byte| *byte == b'\n').count() + 1;
            anyhow!(
                "{}: line {line}: {}",
                self.file().display(),
                error.message()
            )
        })?;
        Ok(Draft {
            document,
            directory: self.folder.path().to_owned(),
            copies: BTreeMap::new(),
        })
    }

    /// Says whether anything is different now.
    pub fn store(&self, draft: &Draft) -> anyhow::Result<bool> {
        let mut is_different = false;
        for (name, content) in draft.copies.values() {
            is_different |= write(&self.folder, name, content.clone())?;
        }
        Ok(write(&self.folder, FILE, draft.document.to_string())? || is_different)
    }

    /// Removes the credentials and these keys, and the file too if that is all it has.
    pub fn forget(&self, keys: &[&str]) -> anyhow::Result<()> {
        // First, so that the token goes even if the file cannot be read.
        for (_, name) in COPIES {
            self.folder.remove(name)?;
        }
        let mut draft = self.draft()?;
        for key in keys.iter().chain(&COPIES.map(|(key, _)| key)) {
            draft.remove(key);
        }
        match draft.document.to_string() {
            rest if rest.trim().is_empty() => self.folder.remove(FILE),
            rest => write(&self.folder, FILE, rest).map(drop),
        }
    }

    pub fn runners(&self) -> anyhow::Result<BTreeSet<PathBuf>> {
        Ok(self.text(RUNNERS_FILE)?.lines().map(Into::into).collect())
    }

    pub fn set_runners(&self, roots: &BTreeSet<PathBuf>) -> anyhow::Result<()> {
        if roots.is_empty() {
            return self.folder.remove(RUNNERS_FILE);
        }
        let lines: Vec<_> = roots
            .iter()
            .map(|root| format!("{}\n", root.display()))
            .collect();
        write(&self.folder, RUNNERS_FILE, lines.concat()).map(drop)
    }
}

impl Draft {
    /// Where a key is, and how it is spelt: one under `[run]` wins over one at the top.
    fn find(&mut self, key: &str) -> Option<(&mut dyn TableLike, String)> {
        let spelling = |table: &dyn TableLike| {
            let mut keys = table.iter().map(|(found, _)| found.to_owned());
            keys.find(|found| found.replace('_', "-") == key)
        };
        let own = self.document.get("run").and_then(Item::as_table_like);
        if let Some(found) = own.and_then(spelling) {
            return Some((self.document["run"].as_table_like_mut()?, found));
        }
        let found = spelling(self.document.as_table())?;
        Some((self.document.as_table_mut(), found))
    }

    pub fn has(&mut self, key: &str) -> bool {
        self.find(key).is_some()
    }

    pub fn set(&mut self, key: &str, value: impl Into<Value>) {
        let mut value = value.into();
        let found = self.find(key);
        match found.and_then(|(table, key)| table.get_mut(&key)?.as_value_mut()) {
            Some(old) => {
                value.decor_mut().clone_from(old.decor());
                *old = value;
            }
            None => drop(self.document.insert(key, value.into())),
        }
    }

    fn remove(&mut self, key: &str) {
        while let Some((table, key)) = self.find(key) {
            table.remove(&key);
        }
    }

    /// A copy, since the original may be where a job can change it or the service cannot see it.
    pub fn set_file(&mut self, flag: &str, content: Vec<u8>) {
        let copy = COPIES.into_iter().find(|(key, _)| *key == flag);
        let (key, name) = copy.expect("a flag whose file is copied");
        self.set(key, self.directory.join(name).display().to_string());
        self.copies.insert(key, (name, content));
    }

    pub fn rehearse(&self) -> anyhow::Result<Rehearsal<'_>> {
        let mut scratch = tempfile::Builder::new();
        let scratch = scratch.prefix(".runprint-").tempdir_in(&self.directory)?;
        let folder = Folder::open(scratch.path())?;
        write(&folder, FILE, self.document.to_string())?;
        for (name, content) in self.copies.values() {
            write(&folder, name, content.clone())?;
        }
        Ok(Rehearsal {
            draft: self,
            scratch,
        })
    }
}

/// A draft's files in a folder of their own, which goes when this does.
pub struct Rehearsal<'a> {
    draft: &'a Draft,
    scratch: TempDir,
}

impl Rehearsal<'_> {
    /// Each file's flag and name.
    fn files(&self) -> impl Iterator<Item = (&str, &str)> {
        let copies = self.draft.copies.iter();
        copies.map(|(flag, (name, _))| (*flag, *name))
    }

    /// They give `run` the draft's settings.
    pub fn flags(&self) -> impl Iterator<Item = OsString> {
        let files = self.files().chain([("config", FILE)]);
        files.flat_map(|(flag, name)| {
            [
                format!("--{flag}").into(),
                self.scratch.path().join(name).into(),
            ]
        })
    }

    /// Puts what the operator gave in place of the copies that a message names.
    pub fn with_real_names(&self, message: &str) -> String {
        let scratch = self.scratch.path().display();
        let message = self.files().fold(message.to_owned(), |text, (flag, name)| {
            text.replace(&format!("{scratch}/{name}"), &format!("--{flag}"))
        });
        message.replace(
            &scratch.to_string(),
            &self.draft.directory.to_string_lossy(),
        )
    }
}
