//! The one script that every enrolled runner calls. A runner fails each job while it is missing, so
//! it is in no package, which can be removed, and in no runner's folder, which can be moved.

use std::{
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};

use super::env_file::HOOK_FILE;
use crate::folder::{Access, Content, Folder};

const FOR_ALL: Access = Access {
    uid: 0,
    gid: 0,
    mode: 0o755,
};

/// Whether every user can reach and run the file.
pub fn is_open_to_all(file: &Path) -> bool {
    let is_closed = |path: &Path| path.metadata().is_ok_and(|found| found.mode() & 0o001 == 0);
    !file.ancestors().any(is_closed)
}

/// Returns its path.
pub fn write_script(directory: &Path, agent: &Path) -> anyhow::Result<PathBuf> {
    let folder = Folder::open(directory)?;
    let splits = |it: char| it.is_whitespace() || it.is_control() || "\"'\\".contains(it);
    ensure!(
        folder
            .path()
            .to_str()
            .is_some_and(|it| !it.contains(splits)),
        "a runner cannot run a hook from a path with spaces or quotes"
    );
    ensure!(
        is_open_to_all(folder.path()),
        "a runner's user could not reach the hook in {0}: run `chmod o+x` on it and the folders above",
        folder.path().display()
    );
    let agent = agent.to_str().context("the agent's path is not UTF-8")?;
    let script = include_str!("hook.sh").replace("@AGENT@", &agent.replace('\'', r"'\''"));
    let (bytes, access) = (script.into_bytes(), FOR_ALL);
    folder.write(HOOK_FILE, &Content { bytes, access })?;
    Ok(folder.path().join(HOOK_FILE))
}

pub fn remove_script(directory: &Path) -> anyhow::Result<()> {
    Folder::open(directory)?.remove(HOOK_FILE)
}
