//! A batch's file: `RPS1`, the CRC-32 of the rest in four big-endian bytes, and an `Envelope`.

use std::{
    fs::{self, File},
    io::{self, Read},
    path::Path,
};

use prost::Message;
use runprint_model::{JobId, v1::Envelope};

const MAGIC: &[u8; 4] = b"RPS1";
const HEADER_BYTES: usize = 8;
/// An envelope starts with its job's id: field 1, of 16 bytes.
const JOB_FIELD: &[u8; 2] = b"\x0a\x10";
/// What a file costs on disk, at least.
pub const BLOCK_BYTES: u64 = 4096;

pub fn size_on_disk(envelope: &Envelope) -> u64 {
    ((HEADER_BYTES + envelope.encoded_len()) as u64).next_multiple_of(BLOCK_BYTES)
}

pub fn write(path: &Path, envelope: &Envelope) -> io::Result<()> {
    let body = envelope.encode_to_vec();
    let checksum = crc32fast::hash(&body).to_be_bytes();
    let content = [MAGIC.as_slice(), &checksum, &body].concat();
    fs::write(path, content).inspect_err(|_| drop(fs::remove_file(path)))
}

/// A torn or altered file is `InvalidData`.
pub fn read(path: &Path) -> io::Result<Envelope> {
    let decode = |content: &[u8]| {
        let (checksum, body) = content.strip_prefix(MAGIC)?.split_first_chunk()?;
        let is_whole = u32::from_be_bytes(*checksum) == crc32fast::hash(body);
        is_whole.then(|| Envelope::decode(body).ok())?
    };
    decode(&fs::read(path)?).ok_or_else(|| io::ErrorKind::InvalidData.into())
}

/// From the file's first bytes, unchecked.
pub fn job_of(path: &Path) -> Option<JobId> {
    let mut start = [0; HEADER_BYTES + JOB_FIELD.len() + 16];
    File::open(path).ok()?.read_exact(&mut start).ok()?;
    let id = start[HEADER_BYTES..].strip_prefix(JOB_FIELD)?;
    id.try_into().ok()
}
