//! Batches that ingest has yet to acknowledge, one file each.
//!
//! A file is `RPS1`, the CRC-32 of the rest in four big-endian bytes, and an `Envelope`.
//! Its name is its position in the queue. Files are not synced: one that a power cut tears
//! fails its checksum, and its job's profile then says that a batch is missing.

use std::{
    collections::BTreeMap,
    fs, io,
    path::{Path, PathBuf},
};

use prost::Message;
use runprint_model::v1::Envelope;

const MAGIC: &[u8; 4] = b"RPS1";
const EXTENSION: &str = "batch";
/// What a file costs on disk, at least.
const BLOCK_BYTES: u64 = 4096;

pub struct Spool {
    directory: PathBuf,
    /// Sizes on disk, by position.
    files: BTreeMap<u64, u64>,
    next: u64,
    bytes: u64,
    limit: u64,
}

impl Spool {
    pub fn open(directory: &Path, limit: u64) -> io::Result<Self> {
        fs::create_dir_all(directory)?;
        let mut files = BTreeMap::new();
        for entry in fs::read_dir(directory)? {
            let path = entry?.path();
            let stem = path
                .file_stem()
                .filter(|_| path.extension().is_some_and(|found| found == EXTENSION));
            if let Some(position) = stem.and_then(|stem| stem.to_str()?.parse().ok()) {
                files.insert(
                    position,
                    path.metadata()?.len().next_multiple_of(BLOCK_BYTES),
                );
            }
        }
        Ok(Self {
            directory: directory.to_owned(),
            next: files.last_key_value().map_or(0, |(last, _)| last + 1),
            bytes: files.values().sum(),
            files,
            limit,
        })
    }

    fn path(&self, position: u64) -> PathBuf {
        self.directory.join(format!("{position:020}.{EXTENSION}"))
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    /// The last quarter is kept for the small batches that say what was dropped.
    pub fn is_full(&self) -> bool {
        self.bytes >= self.limit / 4 * 3
    }

    pub fn push(&mut self, envelope: &Envelope) -> io::Result<()> {
        let body = envelope.encode_to_vec();
        let content = [
            MAGIC.as_slice(),
            &crc32fast::hash(&body).to_be_bytes(),
            &body,
        ]
        .concat();
        let size = (content.len() as u64).next_multiple_of(BLOCK_BYTES);
        if self.bytes + size > self.limit {
            return Err(io::ErrorKind::StorageFull.into());
        }
        let path = self.path(self.next);
        fs::write(&path, content).inspect_err(|_| drop(fs::remove_file(&path)))?;
        self.files.insert(self.next, size);
        self.next += 1;
        self.resize(self.bytes + size);
        Ok(())
    }

    /// The oldest batches with their positions, until they fill `budget` bytes.
    pub fn oldest(&mut self, budget: u64) -> Vec<(u64, Envelope)> {
        let (mut found, mut damaged, mut used) = (Vec::new(), Vec::new(), 0);
        for (position, size) in &self.files {
            if used >= budget {
                break;
            }
            match fs::read(self.path(*position)).map(|content| decode(&content)) {
                Ok(Some(envelope)) => {
                    found.push((*position, envelope));
                    used += size;
                }
                // It may pass, as running out of descriptors does.
                Err(error) if error.kind() != io::ErrorKind::NotFound => break,
                _ => damaged.push(*position),
            }
        }
        for position in damaged {
            tracing::error!(file = %self.path(position).display(), "dropping a damaged batch");
            metrics::counter!("runprint_agent_batches_dropped_total", "reason" => "damaged")
                .increment(1);
            self.remove(position);
        }
        found
    }

    pub fn remove(&mut self, position: u64) {
        if let Some(size) = self.files.remove(&position) {
            // If it stays, the next agent sends it again, which changes nothing.
            let _ = fs::remove_file(self.path(position));
            self.resize(self.bytes - size);
        }
    }

    #[expect(clippy::cast_precision_loss, reason = "gauges are floats")]
    fn resize(&mut self, bytes: u64) {
        self.bytes = bytes;
        metrics::gauge!("runprint_agent_spool_bytes").set(bytes as f64);
    }
}

fn decode(content: &[u8]) -> Option<Envelope> {
    let (checksum, body) = content.strip_prefix(MAGIC)?.split_first_chunk()?;
    (u32::from_be_bytes(*checksum) == crc32fast::hash(body)).then(|| Envelope::decode(body).ok())?
}

#[cfg(test)]
mod tests {
    use super::*;

    fn batch(sequence: u64) -> Envelope {
        Envelope {
            sequence,
            payload: b"events".to_vec(),
            ..Envelope::default()
        }
    }

    fn sequences(spool: &mut Spool) -> Vec<u64> {
        spool
            .oldest(u64::MAX)
            .iter()
            .map(|(_, envelope)| envelope.sequence)
            .collect()
    }

    #[test]
    fn a_restart_keeps_the_order_and_drops_only_a_torn_file() {
        let directory = tempfile::tempdir().unwrap();
        let mut spool = Spool::open(directory.path(), 1 << 20).unwrap();
        (1..=4).for_each(|sequence| spool.push(&batch(sequence)).unwrap());
        spool.remove(0);
        let whole = fs::read(spool.path(2)).unwrap();
        // Cut at a field's boundary, so that only the checksum can tell.
        fs::write(spool.path(2), &whole[..whole.len() - 8]).unwrap();

        let mut spool = Spool::open(directory.path(), 1 << 20).unwrap();
        spool.push(&batch(5)).unwrap();
        assert_eq!(sequences(&mut spool), [2, 4, 5]);
    }

    #[test]
    fn it_says_it_is_full_while_there_is_room_to_say_so() {
        let directory = tempfile::tempdir().unwrap();
        let mut spool = Spool::open(directory.path(), 4 * BLOCK_BYTES).unwrap();
        (1..=3).for_each(|sequence| spool.push(&batch(sequence)).unwrap());
        assert!(spool.is_full());
        spool.push(&batch(4)).unwrap();
        assert_eq!(
            spool.push(&batch(5)).unwrap_err().kind(),
            io::ErrorKind::StorageFull
        );
        assert_eq!(sequences(&mut spool), [1, 2, 3, 4]);
    }

    #[test]
    fn the_released_file_format_opens() {
        let directory = tempfile::tempdir().unwrap();
        fs::write(
            directory.path().join("00000000000000000009.batch"),
            b"RPS1\x5d\xa6\x1f\x05\x18\x07",
        )
        .unwrap();
        assert_eq!(
            sequences(&mut Spool::open(directory.path(), 1 << 20).unwrap()),
            [7]
        );
    }
}
