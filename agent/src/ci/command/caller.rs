//! The user who called sudo. Root is for the probes; the command is theirs.

use std::{
    env,
    ffi::{CString, OsStr, OsString},
    fs,
    os::unix::{ffi::OsStrExt, process::parent_id},
    process::Command,
};

use anyhow::Context;
use nix::unistd::{
    Gid, Uid, User, getegid, geteuid, getgrouplist, getgroups, setegid, seteuid, setgroups,
};

use crate::{kernel::Credentials, procfs::Proc};

/// What sudo sets for root, and the caller's own environment therefore overrides.
const SET_BY_SUDO: [&str; 6] = ["HOME", "LOGNAME", "MAIL", "PATH", "SHELL", "USER"];

#[derive(Debug, Default)]
pub struct Caller {
    credentials: Option<Credentials>,
    environment: Vec<(OsString, OsString)>,
}

impl Caller {
    /// Without sudo, the caller is whoever we already are.
    pub fn find() -> anyhow::Result<Self> {
        let number = |name: &str| {
            let value = env::var(name).ok().map(|value| value.parse::<u32>());
            value
                .transpose()
                .with_context(|| format!("{name} is not a number"))
        };
        let (Some(uid), Some(gid)) = (number("SUDO_UID")?, number("SUDO_GID")?) else {
            return Ok(Self::default());
        };
        if !geteuid().is_root() {
            return Ok(Self::default());
        }
        let (uid, gid) = (Uid::from_raw(uid), Gid::from_raw(gid));
        let (mut groups, mut environment) = (vec![gid], Vec::new());
        if let Some(user) = User::from_uid(uid)? {
            groups = getgrouplist(&CString::new(user.name.as_str())?, gid)?;
            environment = vec![
                ("HOME".into(), user.dir.into()),
                ("SHELL".into(), user.shell.into()),
                ("LOGNAME".into(), user.name.clone().into()),
                ("USER".into(), user.name.into()),
            ];
        }
        let is_sudos = |name: &OsString| {
            SET_BY_SUDO.iter().any(|set| name == set) || env::var_os(name).is_none()
        };
        environment.extend(
            environment_given_to_sudo()
                .into_iter()
                .filter(|(name, _)| is_sudos(name)),
        );
        Ok(Self {
            credentials: Some(Credentials { uid, gid, groups }),
            environment,
        })
    }

    pub(super) fn credentials(&self) -> Option<Credentials> {
        self.credentials.clone()
    }

    /// As the command will see it. Empty if it is not set.
    pub fn variable(&self, name: &str) -> String {
        let restored = self.environment.iter().rfind(|(own, _)| own == name);
        let value = restored
            .map(|(_, value)| value.clone())
            .or_else(|| env::var_os(name));
        value.unwrap_or_default().to_string_lossy().into_owned()
    }

    /// Undoes sudo's reset, so that the command finds the tools and settings that it would without us.
    pub(super) fn restore_environment(&self, command: &mut Command) {
        if self.credentials.is_some() {
            command
                .env_remove("MAIL")
                .envs(self.environment.iter().cloned());
            for name in [
                "SUDO_UID",
                "SUDO_GID",
                "SUDO_USER",
                "SUDO_COMMAND",
                "SUDO_HOME",
            ] {
                command.env_remove(name);
            }
        }
    }

    /// Does `work` with the caller's access to files, so that what it creates is theirs.
    pub fn with_their_access<T>(&self, work: impl FnOnce() -> T) -> nix::Result<T> {
        let Some(user) = &self.credentials else {
            return Ok(work());
        };
        let (uid, gid, groups) = (geteuid(), getegid(), getgroups()?);
        setgroups(&user.groups)?;
        setegid(user.gid)?;
        seteuid(user.uid)?;
        let result = work();
        seteuid(uid)?;
        setegid(gid)?;
        setgroups(&groups)?;
        Ok(result)
    }
}

fn environment_given_to_sudo() -> Vec<(OsString, OsString)> {
    let parent = Proc(parent_id());
    let is_sudo = parent
        .executable()
        .is_some_and(|path| path.file_name().is_some_and(|name| name == "sudo"));
    let block = if is_sudo {
        fs::read(format!("/proc/{}/environ", parent.0)).unwrap_or_default()
    } else {
        Vec::new()
    };
    let split = |variable: &[u8]| {
        let equals = variable
            .iter()
            .position(|byte| *byte == b'=')
            .filter(|at| *at > 0)?;
        let part = |bytes| OsStr::from_bytes(bytes).to_owned();
        Some((part(&variable[..equals]), part(&variable[equals + 1..])))
    };
    block.split(|byte| *byte == 0).filter_map(split).collect()
}
