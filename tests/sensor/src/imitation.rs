//! Shells named as the runner's programs, which log and start steps as it does. They take
//! milliseconds where the real one takes seconds, run as root, and run in an emulated guest.

use std::{
    fmt::Write,
    fs,
    path::PathBuf,
    process::{Child, Command, Stdio},
};

use runprint_rig::{Rig, cgroup::Cgroup, runner::Job};

pub struct Imitation {
    listener: Child,
    output: PathBuf,
}

impl Imitation {
    /// `job` gives the identity; its own steps are not run.
    pub fn start(rig: &Rig, cgroup: &Cgroup, job: &Job, steps: &[(&str, &str)]) -> Self {
        Self::start_through(
            rig,
            rig.shell_in(cgroup, "exec sh -c \"$RUNNER\""),
            job,
            steps,
        )
    }

    /// `launcher` is to run the shell command in its variable `RUNNER`.
    pub fn start_through(
        rig: &Rig,
        mut launcher: Command,
        job: &Job,
        steps: &[(&str, &str)],
    ) -> Self {
        let folder = rig.new_folder("imitation");
        let message = format!("{:#}", job.message("http://127.0.0.1/")).replace('\'', "");
        let mut worker = format!(
            "exec 9>Worker_1.log
            log() {{ printf '[2026-01-01 00:00:00Z INFO %s] ' \"$1\" >&9; printf '%s\\n' \"$2\" >&9; }}
            log Worker 'Job message:\n {message}'\n"
        );
        for (index, (name, script)) in steps.iter().enumerate() {
            fs::write(folder.join(format!("{index}.sh")), script).expect("write a step");
            let name = name.replace('\'', r"'\''");
            let _ = writeln!(
                worker,
                "log StepsRunner 'Processing step: DisplayName='\\''{name}'\\'
                GITHUB_ACTION=step{index} GITHUB_WORKSPACE=$PWD/app/app GITHUB_OUTPUT=$PWD/set_output_$$_{index} /bin/sh -e {index}.sh 9>&-"
            );
        }
        worker += "log JobRunner 'Job result after all job steps finish: Succeeded'";
        fs::write(folder.join("worker.sh"), worker).expect("write the Worker's script");
        launcher.env(
            "RUNNER",
            "exec Runner.Listener -ec 'Runner.Worker -e worker.sh; :'",
        );
        let output = folder.join("output");
        let log = fs::File::create(&output).expect("make a log");
        let listener = launcher
            .current_dir(folder)
            .stdin(Stdio::null())
            .stdout(log.try_clone().expect("share the log"))
            .stderr(log)
            .spawn()
            .expect("start the imitation");
        Self { listener, output }
    }

    /// Whether every step succeeded.
    pub fn finish(mut self) -> bool {
        self.listener
            .wait()
            .expect("wait for the imitation")
            .success()
    }

    pub fn succeed(self) {
        let output = self.output.clone();
        assert!(
            self.finish(),
            "a step failed:\n{}",
            fs::read_to_string(output).unwrap_or_default()
        );
    }
}
