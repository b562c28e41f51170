//! Tells the commenter that the outbox has news. The outbox holds that news, so a wake that is
//! lost only delays it by a second, and no partition waits for one.

use runprint_eventlog::{EventLog, LogRecord, Topic};
use runprint_model::ProfileId;
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

const MAX_WAITING: usize = 1024;

pub struct Waker {
    waiting: mpsc::Sender<LogRecord>,
    _sender: AbortOnDropHandle<()>,
}

impl Waker {
    pub fn start(log: EventLog) -> Self {
        let (waiting, mut wakes) = mpsc::channel(MAX_WAITING);
        let task = tokio::spawn(async move {
            let mut records = Vec::new();
            while wakes.recv_many(&mut records, MAX_WAITING).await > 0 {
                let sent = log.append(Topic::Landed, std::mem::take(&mut records));
                if let Err(error) = sent.await {
                    tracing::warn!(%error, "cannot wake the commenter");
                }
            }
        });
        Self {
            waiting,
            _sender: AbortOnDropHandle::new(task),
        }
    }

    pub fn wake(&self, id: ProfileId) {
        // If there is no room, those that wait will do.
        let _ = self.waiting.try_send(LogRecord {
            key: id.to_string().into_bytes(),
            value: Vec::new(),
        });
    }
}
