//! The unmodified Actions runner, taking one job from a mock of GitHub's job service.

mod job;
mod offer;
mod service;

use std::{
    env, fs,
    net::Ipv4Addr,
    os::unix::fs::{chown, symlink},
    path::PathBuf,
    sync::Arc,
};

use nix::sys::signal::Signal;

use self::service::Service;
pub use self::{job::Job, offer::Offer, service::Report};
use crate::{
    JOB_USER, Rig,
    cgroup::Cgroup,
    tools::{self, Daemon},
};

pub const RUNNER_NAME: &str = "rig-runner";
const HOOKS: [&str; 2] = ["STARTED", "COMPLETED"];

pub struct Runner {
    /// The runner's own folder.
    pub root: PathBuf,
    service: Arc<Service>,
    process: Daemon,
}

/// A runner that is set up for one job, and has not been started.
pub struct InstalledRunner {
    pub root: PathBuf,
    service: Arc<Service>,
}

impl InstalledRunner {
    /// What it has reported so far, for a caller that starts it in some other way.
    pub fn report(&self) -> Report {
        self.service.report.lock().expect("the report").clone()
    }
}

impl Rig {
    /// Runs the job on a new runner, and panics unless it succeeds.
    pub fn run(&self, job: &Job) -> Report {
        self.start_runner(job, &self.scope).succeed()
    }

    pub fn start_runner(&self, job: &Job, cgroup: &Cgroup) -> Runner {
        self.start_installed_runner(self.install_runner(job), job, cgroup)
    }

    pub fn install_runner(&self, job: &Job) -> InstalledRunner {
        let service = Service::start(&self.runtime, job, Ipv4Addr::LOCALHOST);
        let root = self.new_folder("runner");
        self.overlay(&tools::actions_runner(), &root);
        chown(&root, Some(JOB_USER), Some(JOB_USER)).expect("hand the folder to the runner");

        // The package has only a Node that this runner no longer uses.
        let path = env::var_os("PATH").unwrap_or_default();
        let node = env::split_paths(&path)
            .map(|folder| folder.join("node"))
            .find(|node| node.exists());
        fs::create_dir_all(root.join("externals/node20/bin")).expect("make a folder");
        symlink(
            node.expect("node on PATH"),
            root.join("externals/node20/bin/node"),
        )
        .expect("link node");

        for (name, content) in service.registration(&job.identity.runner_name) {
            fs::write(root.join(name), content).expect("configure the runner");
        }
        InstalledRunner { root, service }
    }

    pub fn start_installed_runner(
        &self,
        InstalledRunner { root, service }: InstalledRunner,
        job: &Job,
        cgroup: &Cgroup,
    ) -> Runner {
        let namespace = if job.has_own_pid_namespace {
            "unshare --pid --fork --kill-child --mount-proc"
        } else {
            ""
        };
        let script = format!(
            "exec {namespace} setpriv --reuid={JOB_USER} --regid={JOB_USER} --clear-groups ./run.sh"
        );
        let mut command = self.shell_in(cgroup, &script);
        command
            .current_dir(&root)
            .env("HOME", &root)
            .envs(job.runner_env.iter().copied());
        // Without ICU, and without the socket through which a job could steer the Worker.
        command
            .env("DOTNET_SYSTEM_GLOBALIZATION_INVARIANT", "1")
            .env(
                "DOTNET_EnableDiagnostics",
                u8::from(job.has_diagnostics).to_string(),
            )
            .envs(job.has_diagnostics.then(|| ("TMPDIR", self.path(""))));
        for (stage, script) in HOOKS.iter().zip(&job.hooks) {
            if let Some(script) = script {
                fs::write(root.join(format!("{stage}.sh")), script).expect("write a hook");
                command.env(
                    format!("ACTIONS_RUNNER_HOOK_JOB_{stage}"),
                    root.join(format!("{stage}.sh")),
                );
            }
        }
        let process = Daemon::spawn(&mut command, &root.join("console.log"), Signal::SIGKILL);
        Runner {
            root,
            service,
            process,
        }
    }
}

impl Runner {
    /// As GitHub does when somebody cancels the run.
    pub fn cancel(&self) {
        self.service.cancelled.notify_one();
    }

    /// Waits until the Worker has exited.
    pub fn finish(mut self) -> Report {
        self.process.wait_for_output("completed with result");
        self.service.report.lock().expect("the report").clone()
    }

    pub fn succeed(self) -> Report {
        let report = self.finish();
        assert_eq!(
            report.conclusion, "succeeded",
            "the job's log:\n{}",
            report.log
        );
        report
    }
}
