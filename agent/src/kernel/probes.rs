//! Attaches the probes, lets those on system calls rest, and hands all on to the next agent.

use std::{
    collections::BTreeMap,
    fs,
    io::{self, Read},
    os::fd::{AsFd, AsRawFd, BorrowedFd},
    path::{Path, PathBuf},
};

use anyhow::{Context, anyhow};
use aya::{
    Btf, Ebpf,
    maps::Map,
    programs::{
        BtfTracePoint, CgroupAttachMode, CgroupSkbAttachType, Iter, Program, ProgramError,
        links::FdLink,
    },
};

pub const DEFAULT_PIN_DIRECTORY: &str = "/sys/fs/bpf/runprint";

/// The maps that hold what a restart must not lose.
pub(super) const KEPT_MAPS: [&str; 11] = [
    "events",
    "control",
    "tags",
    "units",
    "bound_units",
    "shares",
    "sockets",
    "folds",
    "known_names",
    "proxy_ports",
    "written",
];
const SCAN: &str = "scan_tasks";
const SYSCALL: &str = "on_syscall";
const LINK_PREFIX: &str = "link_";

/// A probe and its tracepoint. Of several, the first that the kernel has is taken.
type Choices = &'static [(&'static str, &'static str)];

const ON_PROCESSES: [Choices; 4] = [
    &[("on_fork", "sched_process_fork")],
    &[("on_exec", "sched_process_exec")],
    &[("on_exit", "sched_process_exit")],
    &[("on_cgroup_move", "cgroup_attach_task")],
];
/// These run for every process of the host, and only a job needs them.
const ON_CALLS: [Choices; 2] = [
    &[(SYSCALL, "sys_exit")],
    &[
        ("on_send", "sock_send_length"),
        ("on_transmit", "net_dev_queue"),
    ],
];
/// One of those too, but for a kernel with no `io_uring`. It was renamed in Linux 6.4.
const ON_URING: Choices = &[
    ("on_uring_request", "io_uring_submit_req"),
    ("on_uring_request", "io_uring_submit_sqe"),
];

/// The attached probes. Dropping this detaches them, unless they were left running.
pub struct Probes {
    object: Ebpf,
    links: BTreeMap<String, FdLink>,
    on_calls: Vec<&'static str>,
    pin_directory: Option<PathBuf>,
}

impl Probes {
    pub(super) fn attach(
        object: Ebpf,
        btf: &Btf,
        scope: BorrowedFd,
        pin_directory: Option<&Path>,
    ) -> anyhow::Result<Self> {
        let mut probes = Self {
            object,
            links: BTreeMap::new(),
            on_calls: Vec::new(),
            pin_directory: pin_directory.map(Path::to_owned),
        };
        let missing = |choices: Choices| anyhow!("the kernel has no tracepoint {}", choices[0].1);
        for choices in ON_PROCESSES {
            let name = probes.load_first(choices, btf)?;
            probes.link(name.ok_or_else(|| missing(choices))?)?;
        }
        for choices in ON_CALLS {
            let name = probes.load_first(choices, btf)?;
            probes.on_calls.push(name.ok_or_else(|| missing(choices))?);
        }
        let on_uring = probes.load_first(ON_URING, btf)?;
        probes.on_calls.extend(on_uring);
        for (name, program) in probes.object.programs_mut() {
            let link = attach_other(program, btf, scope).map_err(|error| refusal(name, error))?;
            probes.links.extend(link.map(|it| (name.to_owned(), it)));
        }
        probes.wake()?;
        Ok(probes)
    }

    fn tracepoint(&mut self, name: &'static str) -> anyhow::Result<&mut BtfTracePoint> {
        Ok(self.object.program_mut(name).context(name)?.try_into()?)
    }

    fn load_first(&mut self, choices: Choices, btf: &Btf) -> anyhow::Result<Option<&'static str>> {
        for (name, tracepoint) in choices {
            match self.tracepoint(name)?.load(tracepoint, btf) {
                Ok(()) => return Ok(Some(name)),
                Err(ProgramError::Btf(_)) => {}
                Err(error) => return Err(refusal(name, error.into())),
            }
        }
        Ok(None)
    }

    fn link(&mut self, name: &'static str) -> anyhow::Result<()> {
        if !self.links.contains_key(name) {
            let program = self.tracepoint(name)?;
            let link = program.attach().and_then(|link| program.take_link(link));
            let link = link.map_err(|error| refusal(name, error.into()))?;
            self.links.insert(name.to_owned(), link.into());
        }
        Ok(())
    }

    pub(super) fn take_map(&mut self, name: &'static str) -> anyhow::Result<Map> {
        self.object.take_map(name).context(name)
    }

    /// Runs the task scan, and returns what it wrote.
    pub(super) fn scan(&mut self) -> anyhow::Result<Vec<u8>> {
        let program: &mut Iter = self.object.program_mut(SCAN).context(SCAN)?.try_into()?;
        let (link, mut output) = (program.attach()?, Vec::new());
        let mut file = program.take_link(link)?.into_file()?;
        file.read_to_end(&mut output)?;
        Ok(output)
    }

    /// Detaches the probes on system calls. Jobs' starts are still seen.
    pub fn rest(&mut self) {
        let on_calls = &self.on_calls;
        self.links.retain(|name, _| !on_calls.contains(&&**name));
    }

    pub fn is_resting(&self) -> bool {
        (self.on_calls.iter()).any(|name| !self.links.contains_key(*name))
    }

    pub fn wake(&mut self) -> anyhow::Result<()> {
        (self.on_calls.clone().into_iter()).try_for_each(|name| self.link(name))
    }

    /// How many system calls the kernel has kept from their probe. It does so while another run
    /// on that processor is preempted, which Linux allows from 7.0 on.
    pub fn calls_missed(&self) -> u64 {
        let count = || {
            let program = self.object.program(SYSCALL)?.fd().ok()?.as_fd().as_raw_fd();
            let facts = fs::read_to_string(format!("/proc/self/fdinfo/{program}")).ok()?;
            let mut lines = facts.lines();
            let count = lines.find_map(|line| line.strip_prefix("recursion_misses:"))?;
            count.trim().parse().ok()
        };
        count().unwrap_or(0)
    }

    /// Pins the links, so that the probes go on filling the ring for the next agent. Only
    /// an orderly exit does this: a killed agent leaves nothing attached.
    pub fn leave_running(mut self) -> anyhow::Result<()> {
        self.wake()?;
        let directory = self.pin_directory.context("there is no pin directory")?;
        for (name, link) in self.links {
            link.pin(directory.join(format!("{LINK_PREFIX}{name}")))
                .context("cannot pin the probes")?;
        }
        Ok(())
    }

    /// Detaches those that an earlier agent left running.
    pub(super) fn remove_earlier(&self) -> io::Result<()> {
        let directory = self.pin_directory.as_deref();
        directory.map_or(Ok(()), |directory| unpin(directory, LINK_PREFIX))
    }
}

/// Removes the probes and maps that an earlier agent left in the directory.
pub fn detach(pin_directory: &Path) -> io::Result<()> {
    unpin(pin_directory, LINK_PREFIX)?;
    KEPT_MAPS
        .iter()
        .try_for_each(|name| unpin(pin_directory, name))
}

fn unpin(directory: &Path, prefix: &str) -> io::Result<()> {
    let entries = match fs::read_dir(directory) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        entries => entries?,
    };
    for entry in entries {
        let entry = entry?;
        if entry
            .file_name()
            .as_encoded_bytes()
            .starts_with(prefix.as_bytes())
        {
            fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}

/// Any probe but a tracepoint's. The task scan has no link: it runs when it is read.
fn attach_other(
    program: &mut Program,
    btf: &Btf,
    scope: BorrowedFd,
) -> anyhow::Result<Option<FdLink>> {
    // Links always coexist with other tools' programs; `AllowMultiple` is refused for them.
    let mode = CgroupAttachMode::Single;
    Ok(Some(match program {
        Program::Iter(scan) => {
            scan.load("task", btf)?;
            return Ok(None);
        }
        Program::BtfTracePoint(_) => return Ok(None),
        Program::CgroupSock(program) => {
            program.load()?;
            let link = program.attach(scope, mode)?;
            program.take_link(link)?.try_into()?
        }
        Program::CgroupSockAddr(program) => {
            program.load()?;
            let link = program.attach(scope, mode)?;
            program.take_link(link)?.try_into()?
        }
        Program::CgroupSkb(program) => {
            program.load()?;
            let direction = program
                .expected_attach_type()
                .unwrap_or(CgroupSkbAttachType::Egress);
            let link = program.attach(scope, direction, mode)?;
            program.take_link(link)?.try_into()?
        }
        _ => return Err(ProgramError::UnexpectedProgramType.into()),
    }))
}

/// Without the verifier's log, which runs to thousands of lines.
fn refusal(probe: &str, error: anyhow::Error) -> anyhow::Error {
    let cause = match error.downcast_ref() {
        Some(ProgramError::LoadError {
            io_error,
            verifier_log,
        }) => {
            tracing::debug!("{verifier_log}");
            anyhow!("{io_error} (RUNPRINT_LOG=debug shows the verifier's log)")
        }
        _ => error,
    };
    cause.context(format!("cannot attach the probe {probe}"))
}
