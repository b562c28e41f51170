//! Batches that ingest has yet to acknowledge, one file each, named by its position in the queue.
//!
//! Files are not synced, since the thread that writes them also empties the kernel's ring. One
//! that a power cut tears fails its checksum, and its job's profile then lacks a batch and says so.

mod file;
mod room;
#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    fs, io,
    path::{Path, PathBuf},
};

use metrics::{counter, gauge};
use nix::errno::Errno;
use room::{Account, Owner};
use runprint_model::{JobId, v1::Envelope};

const EXTENSION: &str = "batch";
/// For batches that the disk refuses. While ingest answers, a full disk so costs nothing.
const MEMORY_BYTES: u64 = 16 << 20;

struct Spooled {
    owner: Owner,
    bytes: u64,
}

pub struct Spool {
    directory: PathBuf,
    /// By position.
    batches: BTreeMap<u64, Spooled>,
    /// Those of them that have no file.
    unwritten: BTreeMap<u64, Envelope>,
    positions: HashMap<Owner, BTreeSet<u64>>,
    next: u64,
    /// All batches, written or not.
    total: Account,
    memory: Account,
}

impl Spool {
    #[expect(clippy::cast_precision_loss, reason = "gauges are floats")]
    pub fn open(directory: &Path, limit: u64) -> io::Result<Self> {
        fs::create_dir_all(directory)?;
        let mut spool = Self {
            directory: directory.to_owned(),
            batches: BTreeMap::new(),
            unwritten: BTreeMap::new(),
            positions: HashMap::new(),
            next: 0,
            total: Account::new(limit),
            memory: Account::new(MEMORY_BYTES),
        };
        for entry in fs::read_dir(directory)? {
            let entry = entry?;
            let path = entry.path();
            let stem = path
                .file_stem()
                .filter(|_| path.extension().is_some_and(|found| found == EXTENSION));
            if let Some(position) = stem.and_then(|stem| stem.to_str()?.parse().ok()) {
                let bytes = entry.metadata()?.len().max(1);
                let bytes = bytes.next_multiple_of(file::BLOCK_BYTES);
                spool.enter(position, file::job_of(&path), bytes);
            }
        }
        gauge!("runprint_agent_spool_limit_bytes").set(limit as f64);
        for reason in ["spool", "damaged", "refused"] {
            count_dropped(reason, 0);
        }
        spool.report();
        Ok(spool)
    }

    fn path(&self, position: u64) -> PathBuf {
        self.directory.join(format!("{position:020}.{EXTENSION}"))
    }

    pub fn is_empty(&self) -> bool {
        self.batches.is_empty()
    }

    /// Whether the job must keep only its identity, its end and its gaps for now.
    pub fn lacks_room_for(&self, job: JobId) -> bool {
        self.total.lacks_room_for(job) || self.memory.lacks_room_for(job)
    }

    pub fn push(&mut self, envelope: &Envelope) -> io::Result<()> {
        let pushed = self.try_push(envelope);
        self.report();
        pushed.inspect_err(|_| count_dropped("spool", 1))
    }

    fn try_push(&mut self, envelope: &Envelope) -> io::Result<()> {
        let (position, bytes) = (self.next, file::size_on_disk(envelope));
        let owner = envelope.job_id.as_slice().try_into().ok();
        if !self.total.fits(bytes) {
            return Err(io::ErrorKind::StorageFull.into());
        }
        match file::write(&self.path(position), envelope) {
            Ok(()) => _ = self.write_the_rest(),
            Err(error) if self.memory.fits(bytes) => {
                if self.unwritten.is_empty() {
                    tracing::warn!(%error, "cannot write to the queue on disk: batches wait in memory");
                }
                counter!("runprint_agent_spool_write_failures_total").increment(1);
                self.memory.add(owner, bytes);
                self.unwritten.insert(position, envelope.clone());
            }
            Err(error) => return Err(error),
        }
        self.enter(position, owner, bytes);
        Ok(())
    }

    /// Gives the batches in memory their files, if the disk now takes them. Returns how many
    /// are left.
    pub fn write_the_rest(&mut self) -> usize {
        while let Some((&position, envelope)) = self.unwritten.first_key_value()
            && file::write(&self.path(position), envelope).is_ok()
        {
            self.unwritten.remove(&position);
            let batch = &self.batches[&position];
            self.memory.release(batch.owner, batch.bytes);
        }
        self.unwritten.len()
    }

    fn enter(&mut self, position: u64, owner: Owner, bytes: u64) {
        if self.batches.contains_key(&position) {
            return;
        }
        self.batches.insert(position, Spooled { owner, bytes });
        self.positions.entry(owner).or_default().insert(position);
        self.total.add(owner, bytes);
        self.next = self.next.max(position.saturating_add(1));
    }

    /// Batches with their positions, in order, until they fill `budget` bytes. Each job's are
    /// its oldest, and jobs with less waiting come first, so that none waits for a noisy one.
    pub fn oldest(&mut self, budget: u64) -> Vec<(u64, Envelope)> {
        let mut jobs: Vec<_> = self.positions.iter().collect();
        jobs.sort_by_cached_key(|(owner, own)| {
            // Up to the budget all are equal, and go in the order in which they came.
            let waiting = self.total.used_by(**owner).max(budget);
            (waiting, own.first().copied())
        });
        let (mut found, mut damaged, mut used) = (Vec::new(), Vec::new(), 0);
        for &position in jobs.into_iter().flat_map(|(_, own)| own) {
            if used >= budget {
                break;
            }
            let held = self.unwritten.get(&position).cloned();
            match held.map_or_else(|| file::read(&self.path(position)), Ok) {
                Ok(envelope) => found.push((position, envelope)),
                Err(error) if may_pass(&error) => break,
                Err(error) => damaged.push((position, error)),
            }
            used += self.batches[&position].bytes;
        }
        for (position, error) in damaged {
            let path = self.path(position);
            tracing::error!(file = %path.display(), %error, "dropping a damaged batch");
            count_dropped("damaged", 1);
            self.remove(position);
        }
        found.sort_by_key(|(position, _)| *position);
        found
    }

    pub fn remove(&mut self, position: u64) {
        let Some(Spooled { owner, bytes }) = self.batches.remove(&position) else {
            return;
        };
        if self.unwritten.remove(&position).is_some() {
            self.memory.release(owner, bytes);
        } else {
            // If it stays, the next agent sends it again, which changes nothing.
            let _ = fs::remove_file(self.path(position));
        }
        self.total.release(owner, bytes);
        let own = self.positions.entry(owner).or_default();
        own.remove(&position);
        if own.is_empty() {
            self.positions.remove(&owner);
        }
        self.report();
    }

    #[expect(clippy::cast_precision_loss, reason = "gauges are floats")]
    fn report(&self) {
        gauge!("runprint_agent_spool_bytes").set(self.total.used() as f64);
        gauge!("runprint_agent_spool_batches").set(self.batches.len() as f64);
    }
}

/// Whether the fault is the process's rather than the file's. A file that can never be read
/// must not hold up those after it.
fn may_pass(error: &io::Error) -> bool {
    let code = error.raw_os_error().map(Errno::from_raw);
    error.kind() == io::ErrorKind::OutOfMemory
        || matches!(code, Some(Errno::EMFILE | Errno::ENFILE | Errno::EINTR))
}

fn count_dropped(reason: &'static str, count: u64) {
    counter!("runprint_agent_batches_dropped_total", "reason" => reason).increment(count);
}
