//! Loads the cheapest probes that this kernel takes, and starts them.

use std::{
    fs::{self, File},
    os::{fd::AsFd, unix::fs::MetadataExt},
    path::Path,
};

use anyhow::Context;
use aya::{Btf, Ebpf, EbpfLoader, Endianness};
use aya_obj::btf::BtfKind;

use super::{
    abi::{self, ProbeSettings},
    c_library::{now, release_free_memory},
    calls,
    marks::Marks,
    probes::{KEPT_MAPS, Probes},
    ring::Ring,
    tables::Tables,
};

static HELPER_READS: &[u8] =
    aya::include_bytes_aligned!(concat!(env!("OUT_DIR"), "/helper_reads.o"));
static DIRECT_READS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/direct_reads.o"));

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

pub fn load(options: &ProbeOptions) -> anyhow::Result<(Ring, Tables)> {
    let generation = now();
    let probes = attach_cheapest(options, generation)?;
    release_free_memory();
    start(probes, options, generation).context("cannot start the probes")
}

fn attach_cheapest(options: &ProbeOptions, generation: u64) -> anyhow::Result<Probes> {
    // A new loader parses a BTF of its own. That goes first, so that only one is in memory.
    let mut loader = EbpfLoader::new();
    loader.btf(None);
    release_free_memory();
    let btf = Btf::parse_file(options.btf, Endianness::default())
        .context("cannot read the kernel's BTF")?;
    release_free_memory();
    let scope = File::open(options.scope).context("cannot open the cgroup to watch")?;
    let settings = settings(options, scope.metadata()?.ino(), generation);
    let calls = calls::table();
    loader
        .btf(Some(&btf))
        .override_global("settings", &settings, true)
        .override_global("calls", &calls, true)
        .map_max_entries("events", options.ring_bytes);
    if let Some(directory) = options.pin_directory {
        fs::create_dir_all(directory).context("cannot create the probes' maps")?;
        for name in KEPT_MAPS {
            loader.map_pin_path(name, directory.join(name));
        }
    }
    let mut attach = |object: &[u8]| {
        let object: Ebpf = loader
            .load(object)
            .context("cannot create the probes' maps")?;
        Probes::attach(object, &btf, scope.as_fd(), options.pin_directory)
    };
    let refusal = match with_direct_reads(&btf).map(|object| attach(&object)) {
        Some(Ok(probes)) => return Ok(probes),
        other => other.and_then(Result::err),
    };
    let probes = attach(HELPER_READS)?;
    if let Some(error) = refusal {
        tracing::warn!("the kernel refuses the cheaper probes, so the usual ones run: {error:#}");
    }
    Ok(probes)
}

fn settings(options: &ProbeOptions, scope: u64, generation: u64) -> ProbeSettings {
    let mut settings = ProbeSettings {
        scope,
        generation,
        root_log_prefix: [0; 8],
        any_program_opens_job: options.root.is_none().into(),
    };
    if let Some(root) = options.root {
        settings.root_log_prefix[..7].copy_from_slice(&root.log_prefix);
    }
    settings
}

/// The probes that need `bpf_rdonly_cast`, if the kernel has it. aya links no kernel function.
fn with_direct_reads(btf: &Btf) -> Option<Vec<u8>> {
    const HELPER: u8 = 0;
    const KERNEL_FUNCTION: u8 = 0x20;
    let call = |kind, number: u32| [[0x85, kind, 0, 0], number.to_le_bytes()].concat();
    let id = btf.id_by_type_name_kind("bpf_rdonly_cast", BtfKind::Func);
    let linked = call(KERNEL_FUNCTION, id.ok()?);
    let mut object = DIRECT_READS.to_vec();
    for at in memchr::memmem::find_iter(DIRECT_READS, &call(HELPER, abi::CAST_PLACEHOLDER)) {
        object[at..][..linked.len()].copy_from_slice(&linked);
    }
    Some(object)
}

/// Makes these probes the ones that act, and removes any that an earlier agent left.
fn start(
    mut probes: Probes,
    options: &ProbeOptions,
    generation: u64,
) -> anyhow::Result<(Ring, Tables)> {
    let ring = Ring(probes.take_map("events")?.try_into()?);
    let mut names = options.known_names.clone();
    if let Some(root) = options.root {
        names.push((root.name.to_owned(), abi::KNOWN_ROOT));
        names.push((root.parent.to_owned(), abi::KNOWN_ROOTS_PARENT));
        names.push((
            root.diagnostics_socket.to_owned(),
            abi::KNOWN_DIAGNOSTICS_SOCKET,
        ));
    }
    let mut tables = Tables::new(probes, &names, &options.proxy_ports)?;
    tables.set_marks(options.marks.iter().copied());
    // The first scan tells the probes which pids we see.
    tables.scan()?;
    tables.set_control(abi::CONTROL_GENERATION, generation);
    tables.probes.remove_earlier()?;
    Ok((ring, tables))
}
