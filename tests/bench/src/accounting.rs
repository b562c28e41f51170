//! What the kernel has charged to a cgroup's processes and to their BPF objects.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use runprint_rig::cgroup::Cgroup;

pub const MEGABYTE: f64 = 1e6;

/// The first number after `name`, in a file of `name value` lines.
fn field(text: &str, name: &str) -> Option<u64> {
    let rest = text.lines().find_map(|line| line.strip_prefix(name))?;
    rest.split_whitespace().next()?.parse().ok()
}

fn of_process(pid: u32, file: &str) -> String {
    fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap_or_default()
}

pub fn cpu_seconds(cgroup: &Cgroup) -> f64 {
    let stat = fs::read_to_string(cgroup.path().join("cpu.stat")).expect("read cpu.stat");
    field(&stat, "usage_usec ").expect("a cgroup's usage") as f64 / 1e6
}

/// The size of the files, one folder down, whose paths `counts` takes.
pub fn file_bytes(folder: &Path, counts: impl Fn(&str) -> bool) -> f64 {
    let entries = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten();
    let files = entries(folder).flat_map(|below| entries(&below.path()));
    let counted = files.filter(|file| counts(&file.path().to_string_lossy()));
    counted
        .flat_map(|file| file.metadata())
        .map(|file| file.len() as f64)
        .sum()
}

pub fn members(cgroup: &Cgroup) -> Vec<u32> {
    let pids = fs::read_to_string(cgroup.path().join("cgroup.procs")).expect("list a cgroup");
    pids.lines().filter_map(|pid| pid.parse().ok()).collect()
}

pub fn children(pid: u32) -> BTreeSet<u32> {
    let threads = fs::read_dir(format!("/proc/{pid}/task"))
        .into_iter()
        .flatten();
    let lists =
        threads.filter_map(|thread| fs::read_to_string(thread.ok()?.path().join("children")).ok());
    let lists: String = lists.collect();
    lists
        .split_whitespace()
        .filter_map(|pid| pid.parse().ok())
        .collect()
}

fn descriptors(pids: &[u32]) -> Vec<String> {
    let folders = pids
        .iter()
        .filter_map(|pid| fs::read_dir(format!("/proc/{pid}/fdinfo")).ok());
    let files = folders.flatten().flatten();
    files
        .filter_map(|file| fs::read_to_string(file.path()).ok())
        .collect()
}

#[derive(Clone, Copy, Default)]
pub struct Runs {
    pub count: u64,
    pub seconds: f64,
}

/// By program name. The kernel counts only while [`count_bpf_time`]'s descriptor is open.
pub type Hooks = BTreeMap<String, Runs>;

pub fn count_bpf_time() -> std::os::fd::OwnedFd {
    aya::sys::enable_stats(aya::sys::Stats::RunTime).expect("turn on BPF statistics")
}

/// The programs to which the processes hold a descriptor or a link.
pub fn programs(pids: &[u32]) -> BTreeSet<u64> {
    let descriptors = descriptors(pids);
    descriptors
        .iter()
        .filter_map(|info| field(info, "prog_id:"))
        .collect()
}

pub fn hooks(programs: &BTreeSet<u64>) -> Hooks {
    let mut hooks = Hooks::new();
    // Others' programs come and go while they are listed.
    for program in aya::programs::loaded_programs().flatten() {
        if programs.contains(&program.id().into()) {
            let name = String::from_utf8_lossy(program.name()).into_owned();
            let runs = hooks.entry(name).or_default();
            runs.count += program.run_count();
            runs.seconds += program.run_time().as_secs_f64();
        }
    }
    hooks
}

/// Since the process began, or since [`reset_peak`].
pub fn peak_resident_bytes(pid: u32) -> u64 {
    field(&of_process(pid, "status"), "VmHWM:").unwrap_or(0) * 1024
}

pub fn reset_peak(pid: u32) {
    // It may have exited.
    let _ = fs::write(format!("/proc/{pid}/clear_refs"), "5");
}

/// The processes' peak resident memory, with their maps and programs counted once each.
pub fn peak_megabytes(pids: &[u32]) -> f64 {
    with_kernel_objects(pids, peak_resident_bytes)
}

/// The same, as it is now.
pub fn megabytes(pids: &[u32]) -> f64 {
    with_kernel_objects(pids, |pid| {
        field(&of_process(pid, "status"), "VmRSS:").unwrap_or(0) * 1024
    })
}

fn with_kernel_objects(pids: &[u32], resident_bytes: fn(u32) -> u64) -> f64 {
    let objects = descriptors(pids);
    let objects = objects.iter().filter_map(|info| {
        let id = (field(info, "map_id:"), field(info, "prog_id:"));
        Some((id, field(info, "memlock:")?))
    });
    let in_kernel: u64 = objects.collect::<BTreeMap<_, _>>().values().sum();
    let resident = pids
        .iter()
        .map(|pid| resident_bytes(*pid).saturating_sub(mapped_map_bytes(*pid)));
    (in_kernel + resident.sum::<u64>()) as f64 / MEGABYTE
}

/// A ring buffer is mapped twice over, and its pages are the map's.
fn mapped_map_bytes(pid: u32) -> u64 {
    let mappings = of_process(pid, "smaps");
    let maps = mappings.split("anon_inode:bpf-map\n").skip(1);
    maps.filter_map(|rest| field(rest, "Rss:")).sum::<u64>() * 1024
}
