//! A throwaway Debian that boots its own systemd, on the rig's network and in the rig's cgroup.
//! It holds neither the checkout nor this machine's files.

use std::{fs, path::PathBuf, process::Command, thread};

use nix::sys::signal::Signal;
use runprint_fake_github::TOKEN;
use runprint_rig::{
    Rig, eventually,
    runner::{InstalledRunner, Job},
    tools::{self, Daemon},
};

use crate::support::{Shell, in_checkout, outcome, prepared};

pub struct Host<'a> {
    rig: &'a Rig,
    pub root: PathBuf,
    /// `unshare`, and the id of its child.
    init: Option<(Daemon, u32)>,
}

impl<'a> Host<'a> {
    /// Its user `admin` has sudo, and the packages and a GitHub token in their home.
    pub fn unpack(rig: &'a Rig) -> Self {
        let root = rig.new_folder("host");
        rig.sh(&format!(
            "RUNPRINT_TOOLS={tools} {unpack} {root}
            cd {root}/home/admin; cp {packages}/* .; echo {TOKEN} >github-token",
            tools = tools::folder().display(),
            unpack = in_checkout("tests/packages/unpack.sh").display(),
            root = root.display(),
            packages = prepared("PACKAGES"),
        ));
        Self {
            rig,
            root,
            init: None,
        }
    }

    /// As `config.sh` leaves one, in a folder whose parent only its user can enter. Call it before booting.
    pub fn add_runner(&self, job: &Job, folder: &str, unit: &str) -> InstalledRunner {
        let runner = self.rig.install_runner(job);
        self.rig.sh(&format!(
            "cd {from}
            ln -sf /opt/conda/bin/node externals/node20/bin/node
            sed 's/{{{{SvcNameVar}}}}/{unit}.service/; s/{{{{SvcDescription}}}}/Runner/' bin/systemd.svc.sh.template >svc.sh
            chmod +x svc.sh
            cd {root}
            mkdir -p .{folder}; chown nobody .{folder}/..; chmod 700 .{folder}/..
            mount --bind {from} .{folder}",
            from = runner.root.display(),
            root = self.root.display(),
        ));
        runner
    }

    pub fn boot(&mut self) {
        let script = format!(
            "exec unshare --pid --fork --kill-child --mount --uts --ipc --cgroup {} {}",
            in_checkout("tests/packages/boot.sh").display(),
            self.root.display()
        );
        let mut command = self.rig.shell_in(&self.rig.scope.child("host"), &script);
        let launcher = Daemon::spawn(&mut command, &self.rig.path("boot.log"), Signal::SIGKILL);
        let children = format!("/proc/{0}/task/{0}/children", launcher.pid());
        let init = eventually("systemd to start", || {
            let children = fs::read_to_string(&children).ok()?;
            let pid = children.trim().parse().ok()?;
            let name = fs::read_to_string(format!("/proc/{pid}/comm")).ok()?;
            (name == "systemd\n").then_some(pid)
        });
        self.init = Some((launcher, init));
        self.wait_until("sudo systemctl is-active multi-user.target");
    }

    pub fn reboot(&mut self) {
        let (_, init) = self.init.as_ref().unwrap();
        let process = PathBuf::from(format!("/proc/{init}"));
        outcome(&mut self.command("sudo systemctl --no-block start exit.target"));
        eventually("systemd to end", || (!process.exists()).then_some(()));
        self.init = None;
        self.boot();
    }
}

impl Shell for Host<'_> {
    /// As `admin`, at home.
    fn command(&self, script: &str) -> Command {
        let (_, init) = self.init.as_ref().expect("a host that has booted");
        let enter = format!(
            "exec nsenter --target {init} --mount --pid --uts --ipc --cgroup \\
                setpriv --reuid admin --regid admin --init-groups --reset-env bash -ec \"cd; $SCRIPT\""
        );
        let mut command = self
            .rig
            .shell_in(&self.rig.scope.child("host/login"), &enter);
        command.env("SCRIPT", script);
        command
    }
}

impl Drop for Host<'_> {
    fn drop(&mut self) {
        if thread::panicking() && self.init.is_some() {
            let journal = "sudo journalctl --no-pager | grep -e runprint -e runsvc | grep -v sudo | tail -n 40";
            eprintln!("{}", outcome(&mut self.command(journal)).1);
        }
    }
}
