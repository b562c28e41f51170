//! Packs a batch into an envelope's payload, and opens it again.

use prost::Message;

use crate::v1::{Batch, Compression, Envelope};

/// The most that a payload may hold on the wire. It fits Kafka's default record size.
pub const MAX_PAYLOAD_BYTES: usize = 900 * 1024;
/// The most that a payload may expand to.
pub const MAX_BATCH_BYTES: usize = 8 * 1024 * 1024;

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("unknown compression {0}")]
    UnknownCompression(i32),
    #[error("the payload is not zstd, or expands past {MAX_BATCH_BYTES} bytes: {0}")]
    Decompress(#[source] std::io::Error),
    #[error("the payload is not a batch: {0}")]
    Decode(#[from] prost::DecodeError),
}

/// Compresses the batch unless that would make it longer.
pub fn pack(batch: &Batch) -> (Compression, Vec<u8>) {
    let plain = batch.encode_to_vec();
    match zstd::bulk::compress(&plain, 1) {
        Ok(packed) if packed.len() < plain.len() => (Compression::Zstd, packed),
        _ => (Compression::Unspecified, plain),
    }
}

pub fn open(envelope: &Envelope) -> Result<Batch, OpenError> {
    let payload = envelope.payload.as_slice();
    match Compression::try_from(envelope.compression) {
        Ok(Compression::Unspecified) => Ok(Batch::decode(payload)?),
        Ok(Compression::Zstd) => {
            let stated = zstd::zstd_safe::get_frame_content_size(payload)
                .ok()
                .flatten();
            let room = stated
                .and_then(|size| usize::try_from(size).ok())
                .map_or(MAX_BATCH_BYTES, |size| size.min(MAX_BATCH_BYTES));
            let plain = zstd::bulk::decompress(payload, room).map_err(OpenError::Decompress)?;
            Ok(Batch::decode(plain.as_slice())?)
        }
        Err(_) => Err(OpenError::UnknownCompression(envelope.compression)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::v1::Event;

    fn envelope((compression, payload): (Compression, Vec<u8>)) -> Envelope {
        Envelope {
            compression: compression.into(),
            payload,
            ..Envelope::default()
        }
    }

    #[test]
    fn small_and_large_batches_come_back_whole() {
        for (count, expected) in [(1, Compression::Unspecified), (1_000, Compression::Zstd)] {
            let batch = Batch {
                job_started_at: None,
                events: vec![Event::default(); count],
            };
            let packed = envelope(pack(&batch));
            assert_eq!(packed.compression(), expected);
            assert_eq!(open(&packed).unwrap(), batch);
        }
    }

    #[test]
    fn a_payload_that_expands_past_the_limit_is_refused() {
        let bomb = zstd::bulk::compress(&vec![0; MAX_BATCH_BYTES + 1], 1).unwrap();
        let error = open(&envelope((Compression::Zstd, bomb))).unwrap_err();
        assert!(matches!(error, OpenError::Decompress(_)), "{error}");
    }
}
