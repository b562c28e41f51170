//! Finds runners: those that run, those that systemd would start, and those in the usual places.

use std::{
    collections::BTreeSet,
    fs::{self, Metadata},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use crate::{ci::actions::runner::LISTENER, folder::Folder};

/// Each with how many levels below it a runner may be.
const USUAL_PLACES: [(&str, u8); 5] = [("", 1), ("home", 3), ("opt", 2), ("root", 2), ("srv", 2)];
const UNITS: &str = "etc/systemd/system";
const UNIT_PREFIX: &str = "actions.runner.";

pub struct RunnerHost {
    root: PathBuf,
}

impl Default for RunnerHost {
    fn default() -> Self {
        Self { root: "/".into() }
    }
}

pub fn is_runner(folder: &Folder) -> bool {
    folder.has("run.sh") && folder.has(&format!("bin/{LISTENER}"))
}

fn entries(folder: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

fn is_same(one: &Metadata, other: &Metadata) -> bool {
    (one.dev(), one.ino()) == (other.dev(), other.ino())
}

impl RunnerHost {
    pub fn runners(&self) -> BTreeSet<PathBuf> {
        // A container's folder is not the one that has the same path here.
        let running = self
            .listeners()
            .filter_map(|(path, theirs)| is_same(&path.metadata().ok()?, &theirs).then_some(path));
        let mut candidates: Vec<_> = running.collect();
        candidates.extend(self.units().map(|(_, folder)| folder));
        for (place, depth) in USUAL_PLACES {
            search(&self.root.join(place), depth, &mut candidates);
        }
        let runners = candidates.iter().flat_map(|path| Folder::open(path));
        runners
            .filter(is_runner)
            .map(|runner| runner.path().to_owned())
            .collect()
    }

    /// The service that the runner's `svc.sh install` made.
    pub fn unit_of(&self, root: &Path) -> Option<String> {
        let is_it = |folder: &Path| folder.canonicalize().is_ok_and(|path| path == root);
        let (name, _) = self.units().find(|(_, folder)| is_it(folder))?;
        Some(name)
    }

    pub(super) fn listeners_in(&self, folder: &Metadata) -> Vec<PathBuf> {
        let own = self
            .listeners()
            .filter(|(_, theirs)| is_same(theirs, folder));
        own.map(|(path, _)| path).collect()
    }

    /// Each one's folder: the path by which it knows it, and what is there.
    fn listeners(&self) -> impl Iterator<Item = (PathBuf, Metadata)> {
        entries(&self.root.join("proc")).filter_map(|process| {
            let program = fs::read_link(process.path().join("exe")).ok()?;
            let name = program.file_name()?.to_str()?;
            if name.trim_end_matches(" (deleted)") != LISTENER {
                return None;
            }
            let root = program.parent()?.parent()?;
            let inside = process
                .path()
                .join("root")
                .join(root.strip_prefix("/").ok()?);
            Some((root.to_owned(), inside.metadata().ok()?))
        })
    }

    fn units(&self) -> impl Iterator<Item = (String, PathBuf)> {
        entries(&self.root.join(UNITS)).filter_map(|unit| {
            let name = unit.file_name().into_string().ok();
            let name = name.filter(|name| name.starts_with(UNIT_PREFIX))?;
            let text = fs::read_to_string(unit.path()).ok()?;
            let mut settings = text.lines().filter_map(|line| line.split_once('='));
            let (_, folder) = settings.rfind(|(key, _)| key.trim() == "WorkingDirectory")?;
            Some((name, folder.trim().into()))
        })
    }
}

/// Enters no link, no hidden folder and no runner, whose jobs may have checked out another.
fn search(folder: &Path, depth: u8, found: &mut Vec<PathBuf>) {
    if Folder::open(folder).is_ok_and(|folder| is_runner(&folder)) {
        found.push(folder.to_owned());
    } else if depth > 0 {
        for entry in entries(folder) {
            let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
            if !is_hidden && entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                search(&entry.path(), depth - 1, found);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::{super::runner::Installed, *};

    struct Fixture(
        RunnerHost,
        #[expect(dead_code, reason = "it removes the files")] tempfile::TempDir,
    );

    impl Fixture {
        fn new() -> Self {
            let scratch = tempfile::tempdir().unwrap();
            let root = scratch.path().canonicalize().unwrap();
            Self(RunnerHost { root }, scratch)
        }

        fn write(&self, file: &str, content: &str) {
            let path = self.0.root.join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, content).unwrap();
        }

        fn runner(&self, folder: &str) -> PathBuf {
            self.write(&format!("{folder}/run.sh"), "");
            self.write(&format!("{folder}/bin/Runner.Listener"), "");
            self.0.root.join(folder)
        }

        fn listener(&self, pid: u32, its_root: &Path, folder: &Path) {
            self.write(&format!("proc/{pid}/status"), "");
            let process = self.0.root.join(format!("proc/{pid}"));
            symlink(
                folder.join("bin.2.330.0/Runner.Listener"),
                process.join("exe"),
            )
            .unwrap();
            symlink(its_root, process.join("root")).unwrap();
        }
    }

    #[test]
    fn runners_are_found_by_process_by_unit_and_by_place() {
        let host = Fixture::new();
        let expected = [
            "actions-runner",
            "data/ci/running",
            "data/ci/service",
            "home/ci/runners/one",
            "opt/runner",
        ]
        .map(|folder| host.runner(folder));
        host.listener(7, "/".as_ref(), &expected[1]);
        let unit = format!(
            "[Service]\r\nWorkingDirectory = {}/\r\n",
            expected[2].display()
        );
        host.write("etc/systemd/system/actions.runner.acme.a.service", &unit);
        for other in ["data/ci/stopped", "opt/runner/_work", "home/ci/.trash/old"] {
            host.runner(other);
        }
        assert_eq!(host.0.runners(), expected.clone().into());
        assert_eq!(
            host.0.unit_of(&expected[2]).unwrap(),
            "actions.runner.acme.a.service"
        );
    }

    #[test]
    fn a_folder_that_a_container_runs_under_another_path_gets_no_hook() {
        let host = Fixture::new();
        let folder = host.runner("srv/runner");
        host.listener(7, &host.0.root.join("srv"), "/runner".as_ref());
        let runner = Installed::open(&folder).unwrap();
        let error = runner.add_hook("/agent".as_ref(), &host.0).unwrap_err();
        assert!(error.to_string().contains("in a container"), "{error}");
        assert!(!folder.join(".env").exists());
    }
}
