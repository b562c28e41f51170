//! Edits files as root in a folder where another user can write.
//!
//! The folder is opened once, no link in it is followed, and no file is written in place. So
//! whatever that user puts there, and whenever, nothing outside the folder is read or changed.

use std::{
    fs::{self, File, Metadata, Permissions},
    io::{ErrorKind, Read, Write},
    os::{
        fd::AsRawFd,
        unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown},
    },
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};

const MAX_FILE_BYTES: u64 = 1 << 20;

pub struct Folder {
    handle: File,
    path: PathBuf,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Access {
    pub uid: u32,
    pub gid: u32,
    pub mode: u32,
}

impl From<&Metadata> for Access {
    fn from(metadata: &Metadata) -> Self {
        Self {
            uid: metadata.uid(),
            gid: metadata.gid(),
            mode: metadata.mode() & 0o777,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Content {
    pub bytes: Vec<u8>,
    pub access: Access,
}

fn path_of(handle: &File) -> PathBuf {
    format!("/proc/self/fd/{}", handle.as_raw_fd()).into()
}

fn open_with(flags: i32, path: &Path) -> std::io::Result<File> {
    File::options().read(true).custom_flags(flags).open(path)
}

impl Folder {
    pub fn open(path: &Path) -> std::io::Result<Self> {
        let handle = open_with(libc::O_DIRECTORY, path)?;
        let path = fs::read_link(path_of(&handle))?;
        Ok(Self { handle, path })
    }

    /// With no link in it.
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn metadata(&self) -> std::io::Result<Metadata> {
        self.handle.metadata()
    }

    fn entry(&self, name: &str) -> PathBuf {
        path_of(&self.handle).join(name)
    }

    pub fn has(&self, relative: &str) -> bool {
        self.entry(relative).symlink_metadata().is_ok()
    }

    pub fn read(&self, name: &str) -> anyhow::Result<Option<Content>> {
        // Only a name at first, since opening a device or a FIFO has effects.
        let found = match open_with(libc::O_PATH | libc::O_NOFOLLOW, &self.entry(name)) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            found => found.with_context(|| format!("cannot read {name}"))?,
        };
        let metadata = found.metadata()?;
        ensure!(
            metadata.is_file() && metadata.nlink() == 1,
            "{name} is a link or a special file: put a plain file in its place"
        );
        let mut bytes = Vec::new();
        File::open(path_of(&found))
            .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
            .with_context(|| format!("cannot read {name}"))?;
        ensure!(
            bytes.len() as u64 <= MAX_FILE_BYTES,
            "{name} is larger than 1 MiB"
        );
        let access = Access::from(&metadata);
        Ok(Some(Content { bytes, access }))
    }

    /// Replaces the file in one step, and says whether it was any different.
    pub fn write(&self, name: &str, content: &Content) -> anyhow::Result<bool> {
        if self.read(name).ok().flatten().as_ref() == Some(content) {
            return Ok(false);
        }
        let write = || {
            let mut draft = tempfile::Builder::new()
                .prefix(".runprint-")
                .tempfile_in(path_of(&self.handle))?;
            let (file, access) = (draft.as_file_mut(), content.access);
            file.write_all(&content.bytes)?;
            fchown(&*file, Some(access.uid), Some(access.gid))?;
            file.set_permissions(Permissions::from_mode(access.mode))?;
            file.sync_all()?;
            draft.persist(self.entry(name))?;
            self.handle.sync_all()
        };
        // The kind alone, since the draft's path would mean nothing to the reader.
        write().map_err(|error| anyhow::anyhow!("cannot write {name}: {}", error.kind()))?;
        Ok(true)
    }

    pub fn remove(&self, name: &str) -> anyhow::Result<()> {
        match fs::remove_file(self.entry(name)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            removed => removed.with_context(|| format!("cannot remove {name}")),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn only_plain_files_are_read_and_no_link_is_written_through() {
        let scratch = tempfile::tempdir().unwrap();
        let (inside, outside) = (scratch.path().join("in"), scratch.path().join("out"));
        fs::create_dir(&inside).unwrap();
        fs::write(&outside, "theirs").unwrap();
        symlink(&outside, inside.join("soft")).unwrap();
        fs::hard_link(&outside, inside.join("hard")).unwrap();
        nix::unistd::mkfifo(&inside.join("fifo"), nix::sys::stat::Mode::S_IRWXU).unwrap();

        let folder = Folder::open(&inside).unwrap();
        let content = Content {
            bytes: b"ours".to_vec(),
            access: Access::from(&outside.metadata().unwrap()),
        };
        for name in ["hard", "soft", "fifo"] {
            let error = folder.read(name).unwrap_err().to_string();
            assert!(error.contains("put a plain file"), "{error}");
            assert!(folder.write(name, &content).unwrap());
            assert!(!folder.write(name, &content).unwrap());
            assert_eq!(folder.read(name).unwrap().unwrap(), content);
        }
        assert_eq!(fs::read_to_string(&outside).unwrap(), "theirs");
        assert_eq!(fs::read_dir(&inside).unwrap().count(), 3);
    }

    #[test]
    fn a_folder_that_is_swapped_for_a_link_is_still_the_one_that_was_opened() {
        let scratch = tempfile::tempdir().unwrap();
        let [first, moved, other] =
            ["first", "moved", "other"].map(|name| scratch.path().join(name));
        fs::create_dir(&first).unwrap();
        fs::create_dir(&other).unwrap();
        let folder = Folder::open(&first).unwrap();
        fs::rename(&first, &moved).unwrap();
        symlink(&other, &first).unwrap();

        let (bytes, access) = (Vec::new(), Access::from(&folder.metadata().unwrap()));
        folder.write("file", &Content { bytes, access }).unwrap();
        assert!(moved.join("file").exists() && !other.join("file").exists());
    }
}
