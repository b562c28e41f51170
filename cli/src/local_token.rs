//! The token with which the api's own user, and root, read on its host with no set-up.
//!
//! A job on that host reaches loopback too, but cannot read the file. The token lasts only as long
//! as the process that made it, so it is worth nothing to another that later takes the port.

use std::{
    env,
    fs::{self, DirBuilder},
    io::{self, Write},
    os::unix::fs::DirBuilderExt,
    path::PathBuf,
};

use tempfile::{NamedTempFile, TempPath};

/// Root's, and the packaged service's. Any other user has one below their home.
const SYSTEM_FOLDER: &str = "/run/runprint-api";

fn places(port: u16) -> impl Iterator<Item = (PathBuf, PathBuf)> {
    let own = env::home_dir().map(|home| home.join(".local/state/runprint"));
    let folders = [SYSTEM_FOLDER.into()].into_iter().chain(own);
    folders.map(move |folder: PathBuf| (folder.join(format!("{port}.token")), folder))
}

/// The file goes when the path is dropped.
pub fn publish(port: u16, secret: &str) -> io::Result<TempPath> {
    let write = |(path, folder): (PathBuf, PathBuf)| {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&folder)?;
        let mut file = NamedTempFile::new_in(folder)?;
        file.write_all(secret.as_bytes())?;
        file.persist(&path)?;
        TempPath::try_from_path(path)
    };
    let mut outcome = Err(io::ErrorKind::NotFound.into());
    for place in places(port) {
        outcome = outcome.or_else(|_| write(place));
    }
    outcome
}

/// The newest, since a process that was killed leaves its file.
pub fn find(port: u16) -> Option<String> {
    let written = |(path, _): (PathBuf, _)| Some((path.metadata().ok()?.modified().ok()?, path));
    fs::read_to_string(places(port).filter_map(written).max()?.1).ok()
}
