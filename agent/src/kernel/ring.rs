//! The one ring buffer, whose order is the order of events.

use std::{
    io,
    os::fd::{AsFd, BorrowedFd, OwnedFd},
};

use aya::maps::{MapData, RingBuf};
use tokio::io::{Interest, unix::AsyncFd};

use super::{abi::RingRecord, c_library::now};

pub struct Ring(pub(super) RingBuf<MapData>);

impl Ring {
    /// Lets the runtime wait for the probes' wakeups.
    pub fn wakeups(&self) -> io::Result<AsyncFd<OwnedFd>> {
        let descriptor = self.as_fd().try_clone_to_owned()?;
        // SAFETY: it owns the descriptor for life, and the daemon never replaces that.
        Ok(unsafe { AsyncFd::register_with_interest(descriptor, Interest::READABLE) }?)
    }

    /// Hands over every record up to now. Stopping there keeps a flood from starving the caller.
    pub fn drain(&mut self, mut handle: impl FnMut(&RingRecord, &[u8])) {
        let (now, mut count) = (now(), 0);
        while let Some(bytes) = self.0.next() {
            let Some((record, data, _)) = RingRecord::read(&bytes) else {
                continue;
            };
            count += 1;
            handle(&record, data);
            if record.time > now {
                break;
            }
        }
        metrics::counter!("runprint_agent_kernel_events_total").increment(count);
    }
}

impl AsFd for Ring {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
