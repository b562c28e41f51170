//! What the tracker needs of a place for batches.

use runprint_model::{JobId, v1::Envelope};

pub trait Sink {
    fn accept(&mut self, envelope: &Envelope);

    /// Whether the job must keep only its identity, its end and its gaps for now.
    fn lacks_room_for(&self, _job: JobId) -> bool {
        false
    }
}
