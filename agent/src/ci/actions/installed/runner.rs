//! A runner's folder on this host, and the job-completed hook in it.

use std::path::{Path, PathBuf};

use anyhow::ensure;

use super::{
    discovery::{RunnerHost, is_runner},
    env_file::{EnvFile, HOOK_FILE},
};
use crate::folder::{Access, Content, Folder};

const ENV_FILE: &str = ".env";

pub struct Installed {
    folder: Folder,
}

#[derive(Debug)]
pub struct Hooked {
    /// A running runner then has to be restarted.
    pub is_new: bool,
    pub other_hook: Option<String>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Unhooked {
    WasNotHooked,
    Removed,
    /// A running runner goes on calling the script.
    ScriptStays,
}

impl Installed {
    /// It need not be configured yet, as in a machine image.
    pub fn open(root: &Path) -> anyhow::Result<Self> {
        let folder = Folder::open(root)?;
        ensure!(
            is_runner(&folder),
            "this is no runner's folder: name the one that holds run.sh"
        );
        Ok(Self { folder })
    }

    pub fn root(&self) -> &Path {
        self.folder.path()
    }

    /// Where each of its running Listeners sees this folder.
    fn seen_at(&self, host: &RunnerHost) -> anyhow::Result<Vec<PathBuf>> {
        Ok(host.listeners_in(&self.folder.metadata()?))
    }

    pub fn is_running(&self, host: &RunnerHost) -> bool {
        self.seen_at(host).is_ok_and(|paths| !paths.is_empty())
    }

    pub fn add_hook(&self, script: &Path, host: &RunnerHost) -> anyhow::Result<Hooked> {
        ensure!(
            self.seen_at(host)?.iter().all(|path| path == self.root()),
            "it runs in a container, where the hook does not exist"
        );
        let owner = Access::from(&self.folder.metadata()?);
        let before = self.folder.read(ENV_FILE)?.unwrap_or(Content {
            bytes: Vec::new(),
            access: Access {
                mode: 0o644,
                ..owner
            },
        });
        let mut env = EnvFile::parse(&before.bytes)?;
        env.add_hook(script);
        let bytes = env.to_bytes();
        Ok(Hooked {
            is_new: self.folder.write(ENV_FILE, &Content { bytes, ..before })?,
            other_hook: env.other_hook(),
        })
    }

    /// `was_enrolled` says that it may call the script even if its `.env` no longer names it.
    pub fn remove_hook(&self, was_enrolled: bool, host: &RunnerHost) -> anyhow::Result<Unhooked> {
        let env = self.folder.read(ENV_FILE).and_then(|found| {
            let parse = |before: Content| Ok((EnvFile::parse(&before.bytes)?, before.access));
            found.map(parse).transpose()
        });
        let had_line = match env {
            Ok(Some((mut env, access))) => {
                env.remove_hook();
                let bytes = env.to_bytes();
                self.folder.write(ENV_FILE, &Content { bytes, access })?
            }
            Err(error) if was_enrolled => return Err(error),
            // Otherwise it is a file that enrolment refused too.
            Ok(None) | Err(_) => false,
        };
        let had_hook = was_enrolled || had_line;
        if had_hook && self.is_running(host) {
            return Ok(Unhooked::ScriptStays);
        }
        // Where the first release put it.
        self.folder.remove(HOOK_FILE)?;
        Ok(if had_hook {
            Unhooked::Removed
        } else {
            Unhooked::WasNotHooked
        })
    }
}
