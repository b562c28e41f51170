//! Runs a command and watches it.

use std::{
    ffi::OsString,
    io,
    os::unix::process::ExitStatusExt,
    process::{Child, Command, ExitStatus},
};

use anyhow::Context;
use nix::{
    sys::{
        epoll::{Epoll, EpollCreateFlags, EpollEvent, EpollFlags},
        signal::{SigSet, SigmaskHow, Signal, kill},
        signalfd::{SfdFlags, SignalFd},
    },
    unistd::Pid,
};
use runprint_model::{
    AgentName,
    v1::{JobResult, Profile},
};

use super::{caller::Caller, cgroup::Cgroup, job::CommandJob};
use crate::{
    kernel::{self, preflight},
    sensors::SensorArgs,
    sink::local::LocalProfile,
    tracker::{Tracker, TrackerSettings, TrackerState},
};

const POLL_MILLISECONDS: u8 = 50;
const FORWARDED: [Signal; 7] = [
    Signal::SIGHUP,
    Signal::SIGINT,
    Signal::SIGQUIT,
    Signal::SIGTERM,
    Signal::SIGUSR1,
    Signal::SIGUSR2,
    Signal::SIGALRM,
];

#[derive(Debug, thiserror::Error)]
#[error("cannot run {program:?}")]
pub struct CannotRun {
    program: OsString,
    source: io::Error,
}

impl CannotRun {
    /// As a shell would exit.
    pub fn exit_code(&self) -> u8 {
        if self.source.kind() == io::ErrorKind::NotFound {
            127
        } else {
            126
        }
    }
}

pub struct RecordedCommand {
    pub profile: Profile,
    /// The command's, or 128 plus the signal that ended it.
    pub exit_code: u8,
}

/// Runs the command as `caller`, in a cgroup of its own. Call it before any thread is
/// started, since it takes over this process's signals.
pub fn record(
    command: &[OsString],
    step_name: Vec<u8>,
    sensor: &SensorArgs,
    caller: &Caller,
) -> anyhow::Result<RecordedCommand> {
    let (program, arguments) = command.split_first().context("no command was given")?;
    preflight::host(&sensor.btf)?;
    let cgroup = Cgroup::create()?;
    let agent: AgentName = "record".parse()?;
    let settings = TrackerSettings {
        agent: agent.clone(),
        sensors: sensor.clone(),
        scope: cgroup.path().to_owned(),
        pin_directory: None,
        is_dedicated_host: false,
        pod_logs: None,
    };
    let (state, sink) = (
        TrackerState::<CommandJob>::default(),
        LocalProfile::new(agent),
    );
    let mut tracker = Tracker::start(settings, step_name, state, sink)?;

    let handled: SigSet = FORWARDED.into_iter().chain([Signal::SIGCHLD]).collect();
    let original_mask = handled.thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
    let signals = SignalFd::with_flags(&handled, SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK)?;
    let wakeups = Epoll::new(EpollCreateFlags::EPOLL_CLOEXEC)?;
    wakeups.add(&signals, EpollEvent::new(EpollFlags::EPOLLIN, 0))?;
    // By edge: the ring is nearly always readable, and the probes say when that is urgent.
    wakeups.add(
        &tracker.ring,
        EpollEvent::new(EpollFlags::EPOLLIN | EpollFlags::EPOLLET, 0),
    )?;
    let mut command = Command::new(program);
    caller.restore_environment(command.args(arguments));
    kernel::confine(
        &mut command,
        cgroup.procs()?,
        caller.credentials(),
        original_mask,
    );
    let mut child = command.spawn().map_err(|source| CannotRun {
        program: program.clone(),
        source,
    })?;

    let status = loop {
        tracker.poll();
        if let Some(status) = forward_signals(&signals, &mut child)? {
            break status;
        }
        match wakeups.wait(&mut [EpollEvent::empty()], POLL_MILLISECONDS) {
            Ok(_) | Err(nix::Error::EINTR) => {}
            Err(error) => return Err(error.into()),
        }
    };
    tracker.end_all();

    let mut profile = tracker
        .sink
        .profile()
        .context("the probes did not see the command start")?;
    profile.set_result(if status.success() {
        JobResult::Succeeded
    } else {
        JobResult::Failed
    });
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    Ok(RecordedCommand {
        profile,
        exit_code: code
            .and_then(|code| code.try_into().ok())
            .unwrap_or(u8::MAX),
    })
}

/// Returns the child's status once it has exited.
fn forward_signals(signals: &SignalFd, child: &mut Child) -> anyhow::Result<Option<ExitStatus>> {
    while let Some(received) = signals.read_signal()? {
        let signal = Signal::try_from(received.ssi_signo.cast_signed())?;
        // The terminal signals the whole process group, so the child has that one already.
        if signal != Signal::SIGCHLD && received.ssi_code != libc::SI_KERNEL {
            kill(Pid::from_raw(child.id().cast_signed()), signal)?;
        }
    }
    Ok(child.try_wait()?)
}
