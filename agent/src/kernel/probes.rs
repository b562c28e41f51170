//! Loads the probes, attaches them, and hands them on to the next agent.

use std::{
    error::Error,
    fs::{self, File},
    io,
    os::{
        fd::{AsFd, AsRawFd, BorrowedFd, RawFd},
        unix::fs::MetadataExt,
    },
    panic,
    path::{Path, PathBuf},
    thread,
};

use aya::{
    Btf, Ebpf, EbpfLoader, Endianness,
    maps::{MapData, RingBuf},
    programs::{CgroupAttachMode, CgroupSkbAttachType, Iter, Program, ProgramError, links::FdLink},
};
use tokio::io::{Interest, unix::AsyncFd};

use super::{
    Tables,
    abi::{self, Event, Settings},
    layouts,
};

pub(super) static OBJECT: &[u8] =
    aya::include_bytes_aligned!(concat!(env!("OUT_DIR"), "/probes.o"));

/// The maps that hold what a restart must not lose.
const KEPT_MAPS: [&str; 9] = [
    "events",
    "control",
    "tags",
    "units",
    "bound_units",
    "sockets",
    "folds",
    "known_names",
    "proxy_ports",
];
const TRACEPOINTS: [(&str, &str); 6] = [
    ("on_fork", "sched_process_fork"),
    ("on_exec", "sched_process_exec"),
    ("on_exit", "sched_process_exit"),
    ("on_cgroup_move", "cgroup_attach_task"),
    ("on_syscall", "sys_exit"),
    ("on_transmit", "net_dev_queue"),
];
const SCAN: &str = "scan_tasks";
const LINK_PREFIX: &str = "link_";

type Cause = Box<dyn Error + Send + Sync>;

#[derive(Debug, thiserror::Error)]
#[error("cannot {action}")]
pub struct LoadError {
    action: String,
    source: Cause,
}

fn trying<T>(action: &str, work: impl FnOnce() -> Result<T, Cause>) -> Result<T, LoadError> {
    work().map_err(|source| {
        // The verifier's log runs to thousands of lines.
        let source = match source.downcast_ref() {
            Some(ProgramError::LoadError {
                io_error,
                verifier_log,
            }) => {
                tracing::debug!("{verifier_log}");
                format!("{io_error} (RUNPRINT_LOG=debug shows the verifier's log)").into()
            }
            _ => source,
        };
        LoadError {
            action: action.to_owned(),
            source,
        }
    })
}

fn side_by_side<A: Send, B>(one: impl FnOnce() -> A + Send, other: impl FnOnce() -> B) -> (A, B) {
    thread::scope(|threads| {
        let (one, other) = (threads.spawn(one), other());
        let one = one.join();
        (
            one.unwrap_or_else(|cause| panic::resume_unwind(cause)),
            other,
        )
    })
}

#[derive(Debug, Clone)]
pub struct Options {
    pub btf: PathBuf,
    pub scope: PathBuf,
    /// Maps found here are taken over; the others are made and pinned here.
    pub pin_directory: Option<PathBuf>,
    /// A power of two, and at least a page.
    pub ring_bytes: u32,
    pub any_program_opens_job: bool,
    pub worker_log_prefix: [u8; 7],
    pub known_names: Vec<(String, u8)>,
    pub proxy_ports: Vec<u16>,
}

/// The attached probes. Dropping this detaches them, unless they were left running.
pub struct Probes {
    links: Vec<(String, FdLink)>,
    pin_directory: Option<PathBuf>,
}

impl Probes {
    pub fn load(options: &Options) -> Result<(Self, Ring, Tables), LoadError> {
        // A new loader parses the running kernel's BTF, and keeps the result to itself.
        let (parsed, loader) = side_by_side(|| read_btf(&options.btf), EbpfLoader::new);
        let (btf, layouts) = trying("read the kernel's BTF", || parsed)?;
        let scope = trying("open the cgroup to watch", || {
            Ok(File::open(&options.scope)?)
        })?;
        let generation = super::now();
        let mut object = trying("create the probes' maps", || {
            let layouts = layouts.as_ref().unwrap_or(&btf);
            create_maps(
                loader,
                options,
                layouts,
                scope.metadata()?.ino(),
                generation,
            )
        })?;

        let attach_all = |programs: Vec<(&str, &mut Program)>| {
            let links = programs.into_iter().map(|(name, program)| {
                trying(&format!("attach the probe {name}"), || {
                    Ok((name.to_owned(), attach(name, program, &btf, scope.as_fd())?))
                })
            });
            links.collect::<Result<Vec<_>, _>>()
        };
        let (tracepoints, cgroup_hooks) = (object.programs_mut())
            .filter(|(name, _)| *name != SCAN)
            .partition(|(_, program)| matches!(program, Program::BtfTracePoint(_)));
        let (some, others) = side_by_side(|| attach_all(tracepoints), || attach_all(cgroup_hooks));
        let links = some?.into_iter().chain(others?).collect();
        let (ring, tables) = trying("start the probes", || {
            let scan: &mut Iter = object.program_mut(SCAN).ok_or(SCAN)?.try_into()?;
            scan.load("task", &btf)?;
            let ring = RingBuf::try_from(object.take_map("events").ok_or("events")?)?;
            let mut tables = Tables::new(object, SCAN, options)?;
            // The first scan tells the probes which pids we see.
            tables.scan()?;
            tables.set_control(abi::CONTROL_GENERATION, generation);
            if let Some(directory) = &options.pin_directory {
                unpin(directory, LINK_PREFIX)?;
            }
            Ok((Ring(ring), tables))
        })?;
        let pin_directory = options.pin_directory.clone();
        Ok((
            Self {
                links,
                pin_directory,
            },
            ring,
            tables,
        ))
    }

    pub fn can_be_left_running(&self) -> bool {
        self.pin_directory.is_some()
    }

    /// Pins the links, so that the probes go on filling the ring for the next agent. Only
    /// an orderly exit does this: a killed agent leaves nothing attached.
    pub fn leave_running(self) -> Result<(), LoadError> {
        trying("pin the probes", || {
            let directory = self.pin_directory.ok_or("there is no pin directory")?;
            for (name, link) in self.links {
                link.pin(directory.join(format!("{LINK_PREFIX}{name}")))?;
            }
            Ok(())
        })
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

/// All of it, and the part that has the layouts of what the probes read.
fn read_btf(path: &Path) -> Result<(Btf, Option<Btf>), Cause> {
    let (kernel, own) = (fs::read(path)?, aya_obj::Object::parse(OBJECT)?.btf);
    let layouts = own.and_then(|own| layouts::named_by(&own.to_bytes(), &kernel));
    let parse = |btf: &[u8]| Btf::parse(btf, Endianness::default());
    Ok((parse(&kernel)?, layouts.as_deref().map(parse).transpose()?))
}

fn create_maps(
    loader: EbpfLoader,
    options: &Options,
    btf: &Btf,
    scope: u64,
    generation: u64,
) -> Result<Ebpf, Cause> {
    let mut settings = Settings {
        scope,
        generation,
        worker_log_prefix: [0; 8],
        any_program_opens_job: options.any_program_opens_job.into(),
        sys_write: libc::SYS_write.try_into()?,
        sys_pwrite: libc::SYS_pwrite64.try_into()?,
        sys_sendto: libc::SYS_sendto.try_into()?,
        sys_writev: libc::SYS_writev.try_into()?,
        sys_sendmsg: libc::SYS_sendmsg.try_into()?,
        sys_socket: libc::SYS_socket.try_into()?,
        sys_connect: libc::SYS_connect.try_into()?,
    };
    settings.worker_log_prefix[..7].copy_from_slice(&options.worker_log_prefix);
    // Anew, so that it may borrow what lives only here.
    let mut loader = loader;
    loader
        .btf(Some(btf))
        .override_global("settings", &settings, true)
        .map_max_entries("events", options.ring_bytes);
    if let Some(directory) = &options.pin_directory {
        fs::create_dir_all(directory)?;
        for name in KEPT_MAPS {
            loader.map_pin_path(name, directory.join(name));
        }
    }
    Ok(loader.load(OBJECT)?)
}

fn attach(
    name: &str,
    program: &mut Program,
    btf: &Btf,
    scope: BorrowedFd,
) -> Result<FdLink, Cause> {
    // Links always coexist with other tools' programs; `AllowMultiple` is refused for them.
    let mode = CgroupAttachMode::Single;
    Ok(match program {
        Program::BtfTracePoint(program) => {
            let found = TRACEPOINTS.iter().find(|(probe, _)| *probe == name);
            program.load(found.ok_or("it has no tracepoint")?.1, btf)?;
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
    })
}

/// The one ring buffer, whose order is the order of events.
pub struct Ring(RingBuf<MapData>);

impl Ring {
    /// Lets the runtime wait for the probes' wakeups.
    pub fn into_async(self) -> io::Result<AsyncFd<Self>> {
        // SAFETY: the ring owns its descriptor for life, and the daemon never replaces the ring.
        Ok(unsafe { AsyncFd::register_with_interest(self, Interest::READABLE) }?)
    }

    /// Hands over every event up to now. Stopping there keeps a flood from starving the caller.
    pub fn drain(&mut self, mut handle: impl FnMut(&Event, &[u8])) {
        let now = super::now();
        while let Some(record) = self.0.next() {
            let Some((event, data, _)) = Event::read(&record) else {
                continue;
            };
            handle(&event, data);
            if event.time > now {
                break;
            }
        }
    }
}

impl AsRawFd for Ring {
    fn as_raw_fd(&self) -> RawFd {
        self.0.as_raw_fd()
    }
}

impl AsFd for Ring {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
