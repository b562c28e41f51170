//! Reads a partition from where the store left off, ahead of the work on it.

use runprint_eventlog::{Entry, EventLog, LogError, Reader, Topic};
use runprint_store::Position;
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

/// The start of a value has its time of arrival and its sequence.
const DIGESTED_BYTES: usize = 256;

type Read = Result<Vec<Entry>, LogError>;

pub struct Feed {
    reads: mpsc::Receiver<Read>,
    _reader: AbortOnDropHandle<()>,
}

pub struct Resumed {
    pub feed: Feed,
    pub start: Position,
    /// The log no longer has all that came after the stored position.
    pub may_have_lost: bool,
}

/// The position just past an entry.
pub fn after(entry: &Entry) -> Position {
    let value = &entry.record.value;
    let mut digest = crc32fast::Hasher::new();
    digest.update(&entry.record.key);
    digest.update(&value[..value.len().min(DIGESTED_BYTES)]);
    Position {
        next_offset: entry.offset + 1,
        last_digest: digest.finalize().max(1),
    }
}

impl Feed {
    /// Starts at `stored` if the log still has the record that was read last. If not, it may
    /// have been restored or made anew, with new records below that offset, so all of it is
    /// read: repeats change nothing.
    pub async fn resume(
        log: &EventLog,
        partition: u32,
        stored: Position,
    ) -> Result<Resumed, LogError> {
        let read = |from| log.read(Topic::Events, partition, from);
        let expired = log.expired_offset(Topic::Events, partition).await?;
        if let Some(last) = stored.next_offset.checked_sub(1)
            && (expired..log.end_offset(Topic::Events, partition).await?).contains(&last)
        {
            let mut reader = read(last)?;
            let mut entries = reader.next().await?.into_iter();
            if entries.next().is_some_and(|first| after(&first) == stored) {
                return Ok(Resumed {
                    feed: Self::start(reader, entries.collect()),
                    start: stored,
                    may_have_lost: false,
                });
            }
        }
        Ok(Resumed {
            feed: Self::start(read(0)?, Vec::new()),
            start: Position {
                next_offset: expired,
                last_digest: 0,
            },
            may_have_lost: expired != stored.next_offset,
        })
    }

    fn start(mut reader: Box<dyn Reader>, first: Vec<Entry>) -> Self {
        let (send, reads) = mpsc::channel(1);
        let task = tokio::spawn(async move {
            let mut read = Ok(first);
            while send.send(read).await.is_ok() {
                read = reader.next().await;
            }
        });
        Self {
            reads,
            _reader: AbortOnDropHandle::new(task),
        }
    }

    /// If the wait is cancelled, nothing is lost.
    pub async fn next(&mut self) -> Read {
        let ended = || Err(std::io::Error::other("the reader has ended").into());
        self.reads.recv().await.unwrap_or_else(ended)
    }

    pub fn next_if_ready(&mut self) -> Option<Read> {
        self.reads.try_recv().ok()
    }
}
