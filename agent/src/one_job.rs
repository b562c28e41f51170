//! The agent as Runprint's action runs it: for the rest of one job, and with no server.

use std::{cell::RefCell, fs, path::Path, time::Duration};

use anyhow::{Context, ensure};
use prost::Message;
use runprint_model::{
    JobId,
    v1::{Envelope, JobResult, SubmitRequest, SubmitResponse},
};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::UnixStream,
    select,
    time::{sleep, timeout},
};

use crate::{
    ci::actions::{ActionsJob, Caller, Workers},
    daemon::listen,
    sink::{
        Sink,
        journal::entry,
        spool::Spool,
        uplink::{Uplink, UplinkSettings},
    },
    tracker::{Tracker, TrackerSettings, TrackerState},
};

/// Of compressed batches. Past it the record keeps only its end, and has a gap.
const ROOM_BYTES: usize = 64 << 20;
pub const MAX_RECORD_BYTES: usize = ROOM_BYTES + (8 << 20);
/// The ring goes unread while a request is waited for.
const REQUEST_PATIENCE: Duration = Duration::from_millis(500);
const PATIENCE: Duration = Duration::from_secs(30);

/// One `SubmitRequest`, which grows.
struct Record(Vec<u8>);

impl Sink for Record {
    fn accept(&mut self, envelope: &Envelope) {
        self.0.extend(entry(String::new(), vec![envelope.clone()]));
    }

    fn lacks_room_for(&self, _: JobId) -> bool {
        self.0.len() >= ROOM_BYTES
    }
}

/// Records until the job ends, or until the action's post step writes the job's status to `socket`.
/// That step is then sent the record, for [`crate::sink::journal::profile_in`] or [`deliver`].
pub async fn record(
    settings: TrackerSettings,
    caller: Caller,
    socket: &Path,
    announce_start: impl FnOnce(),
) -> anyhow::Result<()> {
    let (action, agent) = (caller.action.clone(), settings.agent.to_string());
    let record = Record(entry(agent, Vec::new()));
    let state = TrackerState::<ActionsJob>::default();
    let mut tracker = Tracker::start(settings, Workers::Calling(caller), state, record)?;
    ensure!(
        tracker.open_jobs().count() == 1,
        "the step's parent is no Worker of the Actions runner"
    );
    let (requests, wakeups) = (listen(socket)?, tracker.ring.wakeups()?);
    announce_start();

    while tracker.open_jobs().count() > 0 {
        select! {
            ready = wakeups.readable() => ready?.clear_ready(),
            () = sleep(tracker.until_next_poll()) => {}
            Ok((mut stream, _)) = requests.accept() => {
                if let Some((pid, result)) = request(&mut stream).await
                    && tracker.end_for(pid, |job| job.declare_end(&action, result)).is_some()
                {
                    timeout(PATIENCE, stream.write_all(&tracker.sink.0)).await??;
                }
            }
        }
        tracker.poll();
    }
    Ok(fs::remove_file(socket)?)
}

/// Who asks, by the kernel's word, and how the job has gone so far.
async fn request(stream: &mut UnixStream) -> Option<(u32, JobResult)> {
    let (pid, mut status) = (stream.peer_cred().ok()?.pid()?, String::new());
    let mut start = stream.take(32);
    timeout(REQUEST_PATIENCE, start.read_to_string(&mut status))
        .await
        .ok()?
        .ok()?;
    let result = match status.as_str() {
        "success" => JobResult::Succeeded,
        "failure" => JobResult::Failed,
        "cancelled" => JobResult::Cancelled,
        _ => JobResult::Unspecified,
    };
    Some((pid.cast_unsigned(), result))
}

/// Sends a record to ingest, and returns its last answer.
pub async fn deliver(record: &[u8], settings: UplinkSettings) -> anyhow::Result<SubmitResponse> {
    let SubmitRequest { agent, envelopes } = SubmitRequest::decode(record)?;
    let mut uplink = Uplink::new(agent.parse()?, settings)?;
    // A refusal is final, and the job must not wait for retries of that.
    uplink.check().await?;
    let folder = tempfile::tempdir()?;
    let mut spool = Spool::open(folder.path(), 4 * MAX_RECORD_BYTES as u64)?;
    for envelope in &envelopes {
        spool.push(envelope)?;
    }
    let drained = timeout(PATIENCE, uplink.drain(&RefCell::new(spool))).await;
    drained.context("ingest has not taken the whole record")?;
    let answer = uplink.answer().borrow().clone();
    answer.context("ingest did not answer")
}
