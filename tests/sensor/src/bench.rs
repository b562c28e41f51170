//! A rig with an agent on it.

use std::ops::Deref;

use nix::sys::signal::{Signal, kill};
use runprint_model::v1::{Envelope, Profile};
use runprint_rig::{Rig, eventually, runner::Job, tools::Daemon};

use crate::{
    Imitation,
    sink::{self, Sink},
};

pub struct Bench {
    pub agent: Option<Daemon>,
    sink: Sink,
    flags: Vec<String>,
    rig: Rig,
}

impl Deref for Bench {
    type Target = Rig;

    fn deref(&self) -> &Rig {
        &self.rig
    }
}

impl Bench {
    pub fn start(rig: Rig, flags: &[&str]) -> Self {
        let mut bench = Self::without_agent(rig, flags);
        bench.start_agent();
        bench
    }

    /// a.test and b.test are two hosts.
    pub fn without_agent(rig: Rig, flags: &[&str]) -> Self {
        let script = "cp /bin/sh bin/Runner.Listener; cp /bin/sh bin/Runner.Worker";
        assert!(
            rig.shell_in(&rig.scope, script)
                .status()
                .expect("run sh")
                .success()
        );
        rig.dns
            .host("a.test", "198.51.100.10")
            .host("b.test", "198.51.100.11");
        let flags = flags.iter().map(|flag| (*flag).to_owned()).collect();
        Self {
            agent: None,
            sink: Sink::start(&rig.runtime),
            flags,
            rig,
        }
    }

    pub fn start_agent(&mut self) {
        let flags: Vec<_> = self.flags.iter().map(String::as_str).collect();
        self.agent = Some(self.rig.start_agent(sink::URL, &flags));
    }

    /// Returns its exit code.
    pub fn stop_agent(&mut self, signal: Signal) -> Option<i32> {
        self.agent.take().expect("a running agent").stop(signal)
    }

    pub fn signal_agent(&self, signal: Signal) {
        kill(self.agent.as_ref().expect("a running agent").pid(), signal)
            .expect("signal the agent");
    }

    pub fn set_ingest_down(&self, is_down: bool) {
        self.sink.received().is_down = is_down;
    }

    /// Starts a job of these named scripts, under an imitation of the runner.
    pub fn begin(&self, steps: &[(&str, &str)]) -> Imitation {
        Imitation::start(self, &self.scope, &Job::new(), steps)
    }

    /// Waits until a job has reached [`crate::PAUSE`].
    pub fn wait_for_pause(&self) {
        self.wait_for("paused");
    }

    pub fn resume(&self) {
        self.write("resume", "");
    }

    /// Runs a job of these named scripts, and returns its profile.
    pub fn job(&self, steps: &[(&str, &str)]) -> Profile {
        self.begin(steps).succeed();
        self.next_profile()
    }

    /// Runs the job on the real runner, and returns its profile.
    pub fn real_job(&self, job: &Job) -> Profile {
        self.run(job);
        self.next_profile()
    }

    /// Takes the oldest job whose end has arrived.
    pub fn next_profile(&self) -> Profile {
        eventually("a job's last batch", || self.sink.received().take_ended())
    }

    /// The jobs that have begun and have not been taken, as they stand.
    pub fn profiles_so_far(&self) -> Vec<Profile> {
        self.sink
            .received()
            .jobs
            .iter()
            .map(|(_, fold)| fold.profile())
            .collect()
    }

    pub fn envelopes(&self) -> Vec<Envelope> {
        self.sink.received().envelopes.clone()
    }

    /// Those that have come since the last call. Call it after [`Self::next_profile`].
    pub fn take_envelopes(&self) -> Vec<Envelope> {
        std::mem::take(&mut self.sink.received().envelopes)
    }
}

impl Drop for Bench {
    fn drop(&mut self) {
        if let (true, Some(agent)) = (std::thread::panicking(), &self.agent) {
            eprintln!("the agent's log:\n{}", agent.output());
        }
    }
}
