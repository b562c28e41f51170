//! Events that wait for their batch, in their wire form: decoded, each takes hundreds of bytes.

use prost::{Message, encoding::message};
use runprint_model::{
    Timestamp, batch,
    v1::{Batch, Compression, Event},
};

/// The number of `Batch.events`.
const EVENTS_FIELD: u32 = 2;

/// A `Batch` that has only events.
#[derive(Debug, Default)]
pub struct Encoded {
    bytes: Vec<u8>,
    count: u64,
}

impl Encoded {
    pub fn push(&mut self, event: &Event) {
        message::encode(EVENTS_FIELD, event, &mut self.bytes);
        self.count += 1;
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    pub fn decode(&self) -> Vec<Event> {
        let batch = Batch::decode(self.bytes.as_slice());
        batch.expect("these bytes were encoded here").events
    }

    pub fn pack(&self, job_started_at: Timestamp) -> (Compression, Vec<u8>) {
        let head = Batch {
            job_started_at: Some(job_started_at),
            events: Vec::new(),
        };
        batch::pack_encoded([head.encode_to_vec().as_slice(), &self.bytes].concat())
    }
}

impl From<Vec<Event>> for Encoded {
    fn from(events: Vec<Event>) -> Self {
        let mut encoded = Self::default();
        for event in &events {
            encoded.push(event);
        }
        encoded
    }
}

#[cfg(test)]
mod tests {
    use runprint_model::v1::{Exit, event::Kind};

    use super::*;

    #[test]
    fn it_packs_to_the_same_bytes_as_its_batch() {
        let event = |process| Event {
            elapsed_ms: 7,
            kind: Some(Kind::Exit(Exit { process })),
        };
        for count in [0, 1, 1000] {
            let started = Timestamp {
                seconds: 1,
                nanos: 2,
            };
            let batch = Batch {
                job_started_at: Some(started),
                events: (0..count).map(event).collect(),
            };
            let encoded = Encoded::from(batch.events.clone());
            assert_eq!(encoded.pack(started), batch::pack(&batch));
            assert_eq!(encoded.decode(), batch.events);
            assert_eq!(encoded.count(), u64::from(count));
        }
    }
}
