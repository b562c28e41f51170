//! Reads a job's files as the job sees them, without following it anywhere else.

use std::{
    fs::{self, File},
    io::Read,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use nix::fcntl::{OFlag, OpenHow, ResolveFlag, openat2};
use runprint_model::text;

const MAX_FILE_BYTES: u64 = 4 << 20;
const MAX_HEAD_BYTES: u64 = 64 << 10;
const MAX_OPEN_FILE_BYTES: u64 = 40 << 20;

/// A process, by its pid in the agent's namespace.
#[derive(Debug, Clone, Copy)]
pub struct Proc(pub u32);

impl Proc {
    fn path(self, entry: &str) -> PathBuf {
        format!("/proc/{}/{entry}", self.0).into()
    }

    pub fn executable(self) -> Option<PathBuf> {
        fs::read_link(self.path("exe")).ok()
    }

    pub fn is_readable(self) -> bool {
        self.path("root").metadata().is_ok()
    }

    /// What `look` finds through this process. One that ends meanwhile shows only a part, and
    /// then the agent's own view is the nearest that is left.
    pub fn seen_or_own<T>(self, look: impl Fn(Self) -> T) -> T {
        let seen = look(self);
        if self.is_readable() {
            seen
        } else {
            look(Self::own())
        }
    }

    pub fn own() -> Self {
        Self(std::process::id())
    }

    pub fn user_namespace(self) -> Option<u32> {
        self.path("ns/user").metadata().ok()?.ino().try_into().ok()
    }

    /// One of the kernel's tables for its network namespace. Empty if it cannot be read.
    pub fn network_table(self, name: &str) -> String {
        fs::read_to_string(self.path("net").join(name)).unwrap_or_default()
    }

    /// It stays usable when the process has gone.
    pub fn root(self) -> Option<Root> {
        File::open(self.path("root")).ok().map(Root)
    }

    pub fn read(self, path: impl AsRef<Path>) -> Option<Vec<u8>> {
        head(self.root()?.open(path)?, MAX_FILE_BYTES)
    }

    /// Each one's folder within its file system, and where it is mounted.
    pub fn mounts(self) -> Vec<(String, String)> {
        let table = text::from_job(&fs::read(self.path("mountinfo")).unwrap_or_default());
        let mount = |line: &str| {
            let mut paths = line.split(' ').skip(3).map(|it| it.replace("\\040", " "));
            paths.next().zip(paths.next())
        };
        table.lines().filter_map(mount).collect()
    }

    /// Only its start, since a job can have it read at every exec.
    pub fn read_in_working_directory(self, name: &str) -> Option<Vec<u8>> {
        let resolve = ResolveFlag::RESOLVE_BENEATH | ResolveFlag::RESOLVE_NO_SYMLINKS;
        self.read_below("cwd", name.as_ref(), resolve, MAX_HEAD_BYTES)
    }

    /// Reads a file that the process has open, chosen by the start of its name.
    pub fn read_open_file(self, prefix: &[u8]) -> Option<Vec<u8>> {
        let mut targets = fs::read_dir(self.path("fd"))
            .ok()?
            .filter_map(|fd| fs::read_link(fd.ok()?.path()).ok());
        let path = targets.find(|path| {
            path.file_name()
                .is_some_and(|name| name.as_encoded_bytes().starts_with(prefix))
        })?;
        let resolve = ResolveFlag::RESOLVE_IN_ROOT | ResolveFlag::RESOLVE_NO_SYMLINKS;
        self.read_below("root", &path, resolve, MAX_OPEN_FILE_BYTES)
    }

    fn read_below(
        self,
        base: &str,
        path: &Path,
        resolve: ResolveFlag,
        limit: u64,
    ) -> Option<Vec<u8>> {
        head(
            open_below(&File::open(self.path(base)).ok()?, path, resolve)?,
            limit,
        )
    }
}

/// The files that some process sees.
#[derive(Debug)]
pub struct Root(File);

impl Root {
    /// Links resolve inside it, as they do for the process.
    pub fn open(&self, path: impl AsRef<Path>) -> Option<File> {
        let resolve = ResolveFlag::RESOLVE_IN_ROOT | ResolveFlag::RESOLVE_NO_MAGICLINKS;
        open_below(&self.0, path.as_ref(), resolve)
    }

    pub fn read_start(&self, path: impl AsRef<Path>) -> Option<Vec<u8>> {
        head(self.open(path)?, MAX_HEAD_BYTES)
    }
}

fn open_below(base: &File, path: &Path, resolve: ResolveFlag) -> Option<File> {
    // By path alone at first: opening a device or a FIFO could act, or block.
    let how = OpenHow::new()
        .flags(OFlag::O_PATH | OFlag::O_CLOEXEC)
        .resolve(resolve);
    let handle = File::from(openat2(base, path, how).ok()?);
    if !handle.metadata().ok()?.is_file() {
        return None;
    }
    File::open(format!(
        "/proc/self/fd/{}",
        std::os::fd::AsRawFd::as_raw_fd(&handle)
    ))
    .ok()
}

fn head(file: File, limit: u64) -> Option<Vec<u8>> {
    let mut content = Vec::new();
    file.take(limit).read_to_end(&mut content).ok()?;
    Some(content)
}

pub fn boot_id() -> String {
    let id = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    id.trim().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_that_ends_while_it_is_read_gives_way_to_the_agents_own_view() {
        let child = std::process::Command::new("sleep").arg("60").spawn();
        let child = std::cell::RefCell::new(child.unwrap());
        let viewer = Proc(child.borrow().id());
        assert_eq!(viewer.seen_or_own(|view| view.0), viewer.0);
        let seen = viewer.seen_or_own(|view| {
            let mut child = child.borrow_mut();
            child.kill().and_then(|()| child.wait()).unwrap();
            view.read("/etc/passwd")
        });
        assert_eq!(seen, Some(fs::read("/etc/passwd").unwrap()));
    }

    #[test]
    fn only_regular_files_are_read() {
        let directory = tempfile::tempdir().unwrap();
        let (file, fifo) = (directory.path().join("file"), directory.path().join("fifo"));
        fs::write(&file, "text").unwrap();
        nix::unistd::mkfifo(&fifo, nix::sys::stat::Mode::S_IRWXU).unwrap();
        let this = Proc::own();
        assert_eq!(this.read(file).unwrap(), b"text");
        assert_eq!(this.read(fifo), None);
        assert_eq!(this.read("/dev/zero"), None);
        assert_eq!(this.read("/proc/self/exe"), None);
    }
}
