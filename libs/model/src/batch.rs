//! Packs a batch into an envelope's payload, and opens it again.

use std::{borrow::Cow, cell::RefCell};

use prost::{
    Message,
    encoding::{DecodeContext, decode_key},
};
use zstd::bulk::{Compressor, Decompressor};

use crate::v1::{Batch, Compression, Envelope, Event};

/// The most that a payload may hold on the wire. It fits Kafka's default record size.
pub const MAX_PAYLOAD_BYTES: usize = 900 * 1024;
/// The most that a payload may expand to.
pub const MAX_BATCH_BYTES: usize = 8 * 1024 * 1024;

// Making a context asks the processor for its features, which a virtual machine traps. That
// costs more than all the work on a typical batch.
thread_local! {
    static COMPRESSOR: RefCell<Compressor<'static>> =
        RefCell::new(Compressor::new(1).expect("1 is a level"));
    static DECOMPRESSOR: RefCell<Decompressor<'static>> = RefCell::default();
}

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
    pack_encoded(batch.encode_to_vec())
}

/// The same, for a batch that is already encoded.
pub fn pack_encoded(plain: Vec<u8>) -> (Compression, Vec<u8>) {
    match compress(&plain) {
        packed if packed.len() < plain.len() => (Compression::Zstd, packed),
        _ => (Compression::Unspecified, plain),
    }
}

/// As one zstd frame.
pub fn compress(plain: &[u8]) -> Vec<u8> {
    let packed = COMPRESSOR.with_borrow_mut(|zstd| zstd.compress(plain));
    packed.expect("zstd makes room for the longest result")
}

/// For payloads of one's own. Use [`for_each_event`] on an agent's.
pub fn open(envelope: &Envelope) -> Result<Batch, OpenError> {
    Ok(Batch::decode(&*expand(envelope)?)?)
}

/// Hands over the events one at a time, since two bytes on the wire decode to hundreds.
/// Returns the rest of the batch. On an error, the events before it have been handed over.
pub fn for_each_event(
    envelope: &Envelope,
    mut take: impl FnMut(Event),
) -> Result<Batch, OpenError> {
    let plain = expand(envelope)?;
    let (mut unread, mut batch) = (&*plain, Batch::default());
    while !unread.is_empty() {
        let (tag, wire_type) = decode_key(&mut unread)?;
        batch.merge_field(tag, wire_type, &mut unread, DecodeContext::default())?;
        if let Some(event) = batch.events.pop() {
            take(event);
        }
    }
    Ok(batch)
}

/// The most that the payload can expand to, going by its frame's header alone. Past
/// [`MAX_BATCH_BYTES`], it will not be expanded.
pub fn expanded_size(envelope: &Envelope) -> usize {
    let payload = envelope.payload.as_slice();
    let is_packed = envelope.compression() == Compression::Zstd;
    match zstd::zstd_safe::get_frame_content_size(payload) {
        Ok(Some(size)) if is_packed => usize::try_from(size).unwrap_or(usize::MAX),
        Ok(None) if is_packed => MAX_BATCH_BYTES,
        _ => payload.len(),
    }
}

fn expand(envelope: &Envelope) -> Result<Cow<'_, [u8]>, OpenError> {
    let payload = envelope.payload.as_slice();
    match Compression::try_from(envelope.compression) {
        Ok(Compression::Unspecified) => Ok(payload.into()),
        Ok(Compression::Zstd) => {
            let room = expanded_size(envelope).min(MAX_BATCH_BYTES);
            let plain = DECOMPRESSOR.with_borrow_mut(|zstd| zstd.decompress(payload, room));
            Ok(plain.map_err(OpenError::Decompress)?.into())
        }
        Err(_) => Err(OpenError::UnknownCompression(envelope.compression)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
    fn events_are_handed_over_as_far_as_they_decode() {
        let event = |elapsed_ms| Event {
            elapsed_ms,
            kind: None,
        };
        let batch = Batch {
            job_started_at: Some(crate::Timestamp::default()),
            events: vec![event(1), event(2)],
        };
        let read = |tail: &[u8]| {
            let payload = [&batch.encode_to_vec(), tail].concat();
            let mut events = Vec::new();
            let envelope = envelope((Compression::Unspecified, payload));
            let rest = for_each_event(&envelope, |event| events.push(event));
            assert_eq!(events, batch.events);
            rest.ok().map(|rest| rest.job_started_at)
        };
        let (unknown_field, torn_event) = ([0x78, 1], [0x12, 9, 0x08]);
        assert_eq!(read(&unknown_field), Some(batch.job_started_at));
        assert_eq!(read(&torn_event), None);
    }

    #[test]
    fn a_payload_that_expands_past_the_limit_is_refused() {
        let bomb = zstd::bulk::compress(&vec![0; MAX_BATCH_BYTES + 1], 1).unwrap();
        let error = open(&envelope((Compression::Zstd, bomb))).unwrap_err();
        assert!(matches!(error, OpenError::Decompress(_)), "{error}");
    }
}
