//! Starts a command inside a cgroup, as another user.

use std::{fs::File, os::unix::process::CommandExt, process::Command};

use nix::{
    sys::signal::SigSet,
    unistd::{Gid, Uid, setgid, setgroups, setuid, write},
};

#[derive(Debug, Clone)]
pub struct Credentials {
    pub uid: Uid,
    pub gid: Gid,
    pub groups: Vec<Gid>,
}

/// Makes the command join the cgroup whose `cgroup.procs` is open, drop to `user` and
/// take `signals` as its mask, all before its first instruction.
pub fn confine(command: &mut Command, procs: File, user: Option<Credentials>, signals: SigSet) {
    let prepare = move || {
        write(&procs, b"0")?;
        if let Some(user) = &user {
            setgroups(&user.groups)?;
            setgid(user.gid)?;
            setuid(user.uid)?;
        }
        signals.thread_set_mask()?;
        Ok(())
    };
    // SAFETY: `prepare` makes only system calls, and neither allocates nor takes a lock.
    unsafe { command.pre_exec(prepare) };
}
