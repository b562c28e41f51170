//! How much of one job a fold holds. Past a limit the profile has a `LIMIT_REACHED` gap.
//! All but `EPOCHS` and `ANCESTRY_BYTES` apply to each epoch.

pub const PROCESSES: usize = 16_000_000;
/// Room for four million processes that run, or for all of them once they have exited.
pub const PROCESS_TABLE_BYTES: usize = 80 << 20;
/// Distinct places in the process tree. Like siblings share one.
pub const IMAGES: usize = 250_000;
/// Names in one ancestry.
pub const DEPTH: usize = 128;
pub const STEPS: usize = 10_000;
pub const INSTALL_SCRIPTS: usize = 20_000;
/// Actions and packages.
pub const INSTALLED: usize = 50_000;
pub const ACCESSES: usize = 100_000;
pub const SURVIVORS: usize = 10_000;
/// Distinct (process, program, address, protocol, port).
pub const CONTACTS: usize = 100_000;
/// Names on all contacts together.
pub const CONTACT_NAMES: usize = 200_000;
pub const LOOKUPS: usize = 100_000;
/// Addresses on all lookups together.
pub const LOOKUP_ADDRESSES: usize = 200_000;
/// Gaps that differ in kind or detail.
pub const GAPS: usize = 256;
/// One name of a program, host, package or step.
pub const TEXT_BYTES: usize = 1024;
/// All distinct names, with their bookkeeping.
pub const TEXT_TABLE_BYTES: usize = 32 << 20;
/// All ancestries of a profile, spelled out.
pub const ANCESTRY_BYTES: usize = 64 << 20;
/// Batches that wait for an earlier one. Past this, the earlier one is given up.
pub const WAITING_BATCHES: usize = 1024;
pub const WAITING_BYTES: usize = 16 << 20;
pub const EPOCHS: usize = 16;
