//! What a host needs before probes can load. Each error is one line: the cause, then the cure.

use std::{
    fs,
    path::{Path, PathBuf},
};

use nix::sys::{
    statfs::{BPF_FS_MAGIC, CGROUP2_SUPER_MAGIC, statfs},
    utsname::uname,
};

pub const DEFAULT_BTF: &str = "/sys/kernel/btf/vmlinux";
const OLDEST_KERNEL: (u32, u32) = (5, 10);

#[derive(Debug, thiserror::Error)]
pub enum Unfit {
    #[error(
        "loading eBPF needs root: run this with sudo, or grant CAP_BPF, CAP_PERFMON and CAP_NET_ADMIN"
    )]
    NotPrivileged,
    #[error("Linux {0} is too old: use 5.10 or later")]
    OldKernel(String),
    #[error(
        "no kernel BTF at {0}: use a kernel built with CONFIG_DEBUG_INFO_BTF=y, and in a container mount /sys/kernel/btf"
    )]
    NoBtf(PathBuf),
    #[error(
        "cgroup v2 is not mounted: boot with systemd.unified_cgroup_hierarchy=1, or run `mount -t cgroup2 none /sys/fs/cgroup/unified`"
    )]
    NoCgroup2,
    #[error("{0} is not a cgroup v2 directory: name one below the cgroup2 mount")]
    NotACgroup(PathBuf),
    #[error(
        "kernel lockdown is in confidentiality mode, where probes cannot read: boot with lockdown=integrity"
    )]
    LockedDown,
    #[error("{0} is not on a BPF file system: run `mount -t bpf bpf /sys/fs/bpf`")]
    NoBpfFs(PathBuf),
}

pub fn privileges() -> Result<(), Unfit> {
    const NET_ADMIN: u64 = 1 << 12;
    const SYS_ADMIN: u64 = 1 << 21;
    const PERFMON_AND_BPF: u64 = 0b11 << 38;
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let effective = status
        .lines()
        .find_map(|line| line.strip_prefix("CapEff:"))
        .and_then(|hex| u64::from_str_radix(hex.trim(), 16).ok())
        .unwrap_or(0);
    let has = |wanted: u64| effective & wanted == wanted;
    (has(SYS_ADMIN) || has(PERFMON_AND_BPF | NET_ADMIN))
        .then_some(())
        .ok_or(Unfit::NotPrivileged)
}

pub fn kernel_release() -> String {
    uname().map_or_else(
        |_| String::new(),
        |name| name.release().to_string_lossy().into_owned(),
    )
}

pub fn kernel_version() -> Result<(), Unfit> {
    let release = kernel_release();
    let mut numbers = release
        .split(|character: char| !character.is_ascii_digit())
        .map(|number| number.parse().unwrap_or(0));
    let version = (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0));
    (version >= OLDEST_KERNEL)
        .then_some(())
        .ok_or(Unfit::OldKernel(release))
}

pub fn btf(path: &Path) -> Result<(), Unfit> {
    path.is_file()
        .then_some(())
        .ok_or_else(|| Unfit::NoBtf(path.to_owned()))
}

pub fn lockdown() -> Result<(), Unfit> {
    let modes = fs::read_to_string("/sys/kernel/security/lockdown").unwrap_or_default();
    (!modes.contains("[confidentiality]"))
        .then_some(())
        .ok_or(Unfit::LockedDown)
}

fn is_cgroup2(path: &Path) -> bool {
    statfs(path).is_ok_and(|stat| stat.filesystem_type() == CGROUP2_SUPER_MAGIC)
}

pub fn cgroup2_mount() -> Result<PathBuf, Unfit> {
    let mounts = fs::read_to_string("/proc/self/mounts").unwrap_or_default();
    let points = mounts.lines().filter_map(|line| {
        let mut fields = line.split(' ').skip(1);
        let point = fields.next()?;
        (fields.next()? == "cgroup2").then(|| PathBuf::from(point))
    });
    // A mount can be listed and yet be covered by another.
    points
        .into_iter()
        .find(|point| is_cgroup2(point))
        .ok_or(Unfit::NoCgroup2)
}

/// The cgroup to watch: the one asked for, or else all of them. Where /sys/fs/cgroup holds both
/// versions, it stands for its `unified`, so that one setting serves every node of a cluster.
pub fn scope(asked: Option<&Path>) -> Result<PathBuf, Unfit> {
    match asked {
        Some(path) if is_cgroup2(path) && path.is_dir() => Ok(path.to_owned()),
        Some(path) if is_cgroup2(&path.join("unified")) => Ok(path.join("unified")),
        Some(path) => cgroup2_mount().and_then(|_| Err(Unfit::NotACgroup(path.to_owned()))),
        None => cgroup2_mount(),
    }
}

/// Checks the directory or, if it has yet to be made, where it would be.
pub fn bpf_filesystem(directory: &Path) -> Result<(), Unfit> {
    let nearest = directory.ancestors().find_map(|path| statfs(path).ok());
    nearest
        .is_some_and(|stat| stat.filesystem_type() == BPF_FS_MAGIC)
        .then_some(())
        .ok_or_else(|| Unfit::NoBpfFs(directory.to_owned()))
}

/// Everything that loading needs, apart from a scope.
pub fn host(btf_path: &Path) -> Result<(), Unfit> {
    privileges()?;
    kernel_version()?;
    btf(btf_path)?;
    lockdown()
}
