//! Loads the probes, attaches them, and hands them on to the next agent.

use std::{
    fs::{self, File},
    io,
    os::{
        fd::{AsFd, BorrowedFd},
        unix::fs::MetadataExt,
    },
    path::{Path, PathBuf},
};

use anyhow::{Context, anyhow};
use aya::{
    Btf, Ebpf, EbpfLoader, Endianness,
    programs::{CgroupAttachMode, CgroupSkbAttachType, Program, ProgramError, links::FdLink},
};

use super::{
    abi::{self, ProbeSettings},
    c_library::now,
    calls,
    marks::Marks,
    ring::Ring,
    tables::{SCAN, Tables},
};

pub const DEFAULT_PIN_DIRECTORY: &str = "/sys/fs/bpf/runprint";
static OBJECT: &[u8] = aya::include_bytes_aligned!(concat!(env!("OUT_DIR"), "/probes.o"));

/// The maps that hold what a restart must not lose.
const KEPT_MAPS: [&str; 11] = [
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
const TRACEPOINTS: [(&str, &str); 6] = [
    ("on_fork", "sched_process_fork"),
    ("on_exec", "sched_process_exec"),
    ("on_exit", "sched_process_exit"),
    ("on_cgroup_move", "cgroup_attach_task"),
    ("on_syscall", "sys_exit"),
    ("on_transmit", "net_dev_queue"),
];
/// The same tracepoint since Linux 6.4 and before it. A kernel with neither has no `io_uring`.
const URING: (&str, [&str; 2]) = (
    "on_uring_request",
    ["io_uring_submit_req", "io_uring_submit_sqe"],
);
const LINK_PREFIX: &str = "link_";

/// The program that is a job, when `parent` starts it. Each of its children begins a step.
#[derive(Debug, Clone, Copy)]
pub struct RootProgram {
    pub name: &'static str,
    pub parent: &'static str,
    /// The probes copy what it writes to a file whose name starts with this.
    pub log_prefix: [u8; 7],
    /// How the name starts of a Unix socket through which it, or its parent, can be steered.
    pub diagnostics_socket: &'static str,
}

pub struct ProbeOptions<'a> {
    pub btf: &'a Path,
    pub scope: &'a Path,
    /// Maps found here are taken over; the others are made and pinned here.
    pub pin_directory: Option<&'a Path>,
    /// A power of two, and at least a page.
    pub ring_bytes: u32,
    /// With none, the first program that is executed in scope is the job.
    pub root: Option<RootProgram>,
    pub known_names: Vec<(String, u8)>,
    pub marks: Vec<&'a Marks>,
    pub proxy_ports: Vec<u16>,
}

/// The attached probes. Dropping this detaches them, unless they were left running.
pub struct Probes {
    links: Vec<(String, FdLink)>,
    pin_directory: Option<PathBuf>,
}

impl Probes {
    pub fn load(options: &ProbeOptions) -> anyhow::Result<(Self, Ring, Tables)> {
        let btf = Btf::parse_file(options.btf, Endianness::default())
            .context("cannot read the kernel's BTF")?;
        let scope = File::open(options.scope).context("cannot open the cgroup to watch")?;
        let generation = now();
        let mut object = create_maps(options, &btf, scope.metadata()?.ino(), generation)
            .context("cannot create the probes' maps")?;
        let mut links = Vec::new();
        for (name, program) in object.programs_mut() {
            let link = attach(name, program, &btf, scope.as_fd())
                .map_err(without_verifier_log)
                .with_context(|| format!("cannot attach the probe {name}"))?;
            links.extend(link.map(|link| (name.to_owned(), link)));
        }
        let (ring, tables) =
            start(object, options, generation).context("cannot start the probes")?;
        let probes = Self {
            links,
            pin_directory: options.pin_directory.map(Path::to_owned),
        };
        Ok((probes, ring, tables))
    }

    /// Pins the links, so that the probes go on filling the ring for the next agent. Only
    /// an orderly exit does this: a killed agent leaves nothing attached.
    pub fn leave_running(self) -> anyhow::Result<()> {
        let directory = self.pin_directory.context("there is no pin directory")?;
        for (name, link) in self.links {
            link.pin(directory.join(format!("{LINK_PREFIX}{name}")))
                .context("cannot pin the probes")?;
        }
        Ok(())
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

fn create_maps(
    options: &ProbeOptions,
    btf: &Btf,
    scope: u64,
    generation: u64,
) -> anyhow::Result<Ebpf> {
    let mut settings = ProbeSettings {
        scope,
        generation,
        root_log_prefix: [0; 8],
        any_program_opens_job: options.root.is_none().into(),
    };
    if let Some(root) = options.root {
        settings.root_log_prefix[..7].copy_from_slice(&root.log_prefix);
    }
    let (calls, mut loader) = (calls::table(), EbpfLoader::new());
    loader
        .btf(Some(btf))
        .override_global("settings", &settings, true)
        .override_global("calls", &calls, true)
        .map_max_entries("events", options.ring_bytes);
    if let Some(directory) = options.pin_directory {
        fs::create_dir_all(directory)?;
        for name in KEPT_MAPS {
            loader.map_pin_path(name, directory.join(name));
        }
    }
    Ok(loader.load(OBJECT)?)
}

/// The task scan has no link: it runs when it is read.
fn attach(
    name: &str,
    program: &mut Program,
    btf: &Btf,
    scope: BorrowedFd,
) -> anyhow::Result<Option<FdLink>> {
    // Links always coexist with other tools' programs; `AllowMultiple` is refused for them.
    let mode = CgroupAttachMode::Single;
    Ok(Some(match program {
        Program::Iter(scan) if name == SCAN => {
            scan.load("task", btf)?;
            return Ok(None);
        }
        Program::BtfTracePoint(program) => {
            if let Some((_, tracepoint)) = TRACEPOINTS.iter().find(|(probe, _)| *probe == name) {
                program.load(tracepoint, btf)?;
            } else {
                anyhow::ensure!(name == URING.0, "it has no tracepoint");
                let mut tries = URING
                    .1
                    .iter()
                    .map(|tracepoint| program.load(tracepoint, btf));
                match tries.find(|loaded| !matches!(loaded, Err(ProgramError::Btf(_)))) {
                    Some(loaded) => loaded?,
                    None => return Ok(None),
                }
            }
            let link = program.attach()?;
            program.take_link(link)?.into()
        }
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

/// That runs to thousands of lines.
fn without_verifier_log(error: anyhow::Error) -> anyhow::Error {
    let Some(ProgramError::LoadError {
        io_error,
        verifier_log,
    }) = error.downcast_ref()
    else {
        return error;
    };
    tracing::debug!("{verifier_log}");
    anyhow!("{io_error} (RUNPRINT_LOG=debug shows the verifier's log)")
}

/// Makes these probes the ones that act, and removes any that an earlier agent left.
fn start(
    mut object: Ebpf,
    options: &ProbeOptions,
    generation: u64,
) -> anyhow::Result<(Ring, Tables)> {
    let ring = Ring(object.take_map("events").context("events")?.try_into()?);
    let mut names = options.known_names.clone();
    if let Some(root) = options.root {
        names.push((root.name.to_owned(), abi::KNOWN_ROOT));
        names.push((root.parent.to_owned(), abi::KNOWN_ROOTS_PARENT));
        names.push((
            root.diagnostics_socket.to_owned(),
            abi::KNOWN_DIAGNOSTICS_SOCKET,
        ));
    }
    let mut tables = Tables::new(object, &names, &options.proxy_ports)?;
    tables.set_marks(options.marks.iter().copied());
    // The first scan tells the probes which pids we see.
    tables.scan()?;
    tables.set_control(abi::CONTROL_GENERATION, generation);
    if let Some(directory) = options.pin_directory {
        unpin(directory, LINK_PREFIX)?;
    }
    Ok((ring, tables))
}
