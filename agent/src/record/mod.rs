//! Observes one command on this machine, with no server.

mod caller;
mod cgroup;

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
    v1::{Envelope, JobResult, Profile},
};
use runprint_profiler::JobFold;

pub use self::caller::Caller;
use self::cgroup::Cgroup;
use crate::{
    kernel::{self, Probes, preflight},
    options::SensorArgs,
    tracker::{Jobs, State, Tracker},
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

pub struct Recording {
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
) -> anyhow::Result<Recording> {
    let (program, arguments) = command.split_first().context("no command was given")?;
    preflight::host(&sensor.btf)?;
    let cgroup = Cgroup::create()?;
    let agent: AgentName = "record".parse()?;
    let (config, options) = sensor.resolve(
        agent.clone(),
        Jobs::Command { step_name },
        cgroup.path().to_owned(),
    );
    let (_probes, mut ring, tables) = Probes::load(&options)?;
    let mut tracker = Tracker::new(config, tables, State::default(), &mut ring);

    let handled: SigSet = FORWARDED.into_iter().chain([Signal::SIGCHLD]).collect();
    let original_mask = handled.thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
    let signals = SignalFd::with_flags(&handled, SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK)?;
    let wakeups = Epoll::new(EpollCreateFlags::EPOLL_CLOEXEC)?;
    wakeups.add(&signals, EpollEvent::new(EpollFlags::EPOLLIN, 0))?;
    // By edge: the ring is nearly always readable, and the probes say when that is urgent.
    wakeups.add(
        &ring,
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

    let mut fold = None::<JobFold>;
    let mut accept = |envelopes: Vec<Envelope>| -> anyhow::Result<()> {
        for envelope in envelopes {
            let job = envelope.job_id.as_slice().try_into()?;
            fold.get_or_insert_with(|| JobFold::new(agent.clone(), job))
                .accept(&envelope);
        }
        Ok(())
    };
    let status = loop {
        accept(tracker.poll(&mut ring))?;
        if let Some(status) = forward_signals(&signals, &mut child)? {
            break status;
        }
        match wakeups.wait(&mut [EpollEvent::empty()], POLL_MILLISECONDS) {
            Ok(_) | Err(nix::Error::EINTR) => {}
            Err(error) => return Err(error.into()),
        }
    };
    accept(tracker.poll(&mut ring))?;
    tracker.end_all();
    accept(tracker.poll(&mut ring))?;

    let mut profile = fold
        .context("the probes did not see the command start")?
        .profile();
    profile.set_result(if status.success() {
        JobResult::Succeeded
    } else {
        JobResult::Failed
    });
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    Ok(Recording {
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
