//! The long-running agent: probes to tracker to spool to ingest, on one thread.

use std::{
    cell::RefCell,
    fs::{self, DirBuilder, File, Permissions},
    os::unix::fs::{DirBuilderExt, FileTypeExt, PermissionsExt},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, bail};
use futures::{StreamExt, stream::FuturesUnordered};
use runprint_model::{JobId, v1::Envelope};
use tokio::{
    io::AsyncWriteExt,
    net::{UnixListener, UnixStream},
    select,
    signal::unix::{SignalKind, signal},
    sync::Notify,
    time::{Instant, sleep, timeout},
};

use crate::{
    ci::actions::{ActionsJob, Workers},
    handoff::Handoff,
    kernel, masking,
    sink::{
        Sink,
        journal::Journals,
        spool::Spool,
        uplink::{Uplink, UplinkSettings},
    },
    tracker::{Tracker, TrackerSettings},
};

const MESSAGE_GRACE: Duration = Duration::from_secs(2);
const DRAIN_GRACE: Duration = Duration::from_secs(5);
/// A job may ask for its summary as often as it likes, but not at the expense of its record.
const SUMMARY_INTERVAL: Duration = Duration::from_millis(100);
const MAX_SUMMARY_REPLIES: usize = 4;

pub struct DaemonSettings {
    pub tracker: TrackerSettings,
    pub runner_roots: Vec<PathBuf>,
    pub uplink: UplinkSettings,
    pub state_directory: PathBuf,
    pub spool_bytes: u64,
    pub hook_socket: PathBuf,
}

/// Batches go to the spool for ingest, and to their job's journal for its summary.
struct Outbox<'a> {
    spool: &'a RefCell<Spool>,
    pushed: &'a Notify,
    journals: Journals,
}

impl Sink for Outbox<'_> {
    fn accept(&mut self, envelope: &Envelope) {
        if let Err(error) = self.spool.borrow_mut().push(envelope) {
            tracing::error!(%error, "cannot queue a batch: its profile will say that it is missing");
        }
        if let Err(error) = self.journals.append(envelope) {
            tracing::warn!(%error, "cannot keep a batch for the step summary");
        }
        self.pushed.notify_one();
    }

    fn lacks_room_for(&self, job: JobId) -> bool {
        self.spool.borrow().lacks_room_for(job)
    }
}

type HostTracker<'a> = Tracker<ActionsJob, Outbox<'a>>;

/// Runs until SIGTERM, which leaves the probes running for the next agent, or SIGINT, which
/// detaches them.
pub async fn run(settings: DaemonSettings) -> anyhow::Result<()> {
    let (agent, directory) = (settings.tracker.agent.clone(), &settings.state_directory);
    let health = settings.uplink.health.clone();
    let mut uplink = Uplink::new(agent.clone(), settings.uplink)?;
    let _lock = lock_state_directory(directory)?;
    let spool = RefCell::new(
        Spool::open(&directory.join("spool"), settings.spool_bytes)
            .context("cannot open the queue on disk")?,
    );
    let hooks = listen(&settings.hook_socket)?;
    let masks = listen(&masking::socket_beside(&settings.hook_socket))?;
    tokio::spawn(masking::serve(masks, uplink.answer()));
    let (mut terminate, mut interrupt) = (
        signal(SignalKind::terminate())?,
        signal(SignalKind::interrupt())?,
    );

    let handoff = Handoff::new(directory, &settings.tracker);
    let state = handoff
        .take()
        .context("cannot read the last agent's state")?;
    if let (None, Some(pins)) = (&state, &handoff.pin_directory) {
        kernel::detach(pins).context("cannot remove the last agent's probes")?;
    }
    let (scope, took_over, pushed) = (
        settings.tracker.scope.clone(),
        state.is_some(),
        Notify::new(),
    );
    let outbox = Outbox {
        spool: &spool,
        pushed: &pushed,
        journals: Journals {
            directory: directory.join("journals"),
            agent,
            answer: uplink.answer(),
        },
    };
    let mut tracker = Tracker::start(
        settings.tracker,
        Workers::Below(settings.runner_roots),
        state.unwrap_or_default(),
        outbox,
    )?;
    tracker.sink.journals.keep_only(tracker.open_jobs())?;
    tracing::info!(scope = %scope.display(), took_over, "recording");
    health.set_started();

    let will_hand_over = select! {
        _ = terminate.recv() => handoff.pin_directory.is_some(),
        _ = interrupt.recv() => false,
        () = uplink.run(&spool, &pushed) => unreachable!("the uplink never stops"),
        Err(error) = watch(&mut tracker, &hooks) => return Err(error.into()),
    };
    tracker.poll();
    // Half a message is payload, which is never written down: wait for the rest.
    let deadline = Instant::now() + MESSAGE_GRACE;
    while will_hand_over && tracker.is_mid_message() && Instant::now() < deadline {
        sleep(Duration::from_millis(5)).await;
        tracker.poll();
    }
    let (state, probes) = tracker.stop(will_hand_over);
    let left = match &handoff.pin_directory {
        _ if will_hand_over => handoff
            .leave(state)
            .context("cannot save the agent's state, so running jobs will be incomplete")
            .and_then(|()| probes.leave_running()),
        Some(pins) => kernel::detach(pins).map_err(Into::into),
        None => Ok(()),
    };
    // Even if that failed, as it does on a full disk, when batches are in memory alone.
    if timeout(DRAIN_GRACE, uplink.drain(&spool)).await.is_err() {
        tracing::warn!("ingest has not taken every batch: the rest stay in the queue on disk");
    }
    if let lost @ 1.. = spool.borrow_mut().write_the_rest() {
        tracing::error!(lost, "the disk refuses batches that ingest has not taken");
    }
    left
}

/// Returns only if it fails.
async fn watch(tracker: &mut HostTracker<'_>, hooks: &UnixListener) -> std::io::Result<()> {
    let wakeups = tracker.ring.wakeups()?;
    let mut replies = FuturesUnordered::new();
    let mut next_summary = Instant::now();
    let open_jobs_gauge = metrics::gauge!("runprint_agent_open_jobs");
    loop {
        tracker.poll();
        open_jobs_gauge.set(u32::try_from(tracker.open_jobs().count()).unwrap_or(u32::MAX));
        let may_reply = replies.len() < MAX_SUMMARY_REPLIES && Instant::now() >= next_summary;
        let mut pause = tracker.until_next_poll();
        if Instant::now() < next_summary {
            pause = pause.min(SUMMARY_INTERVAL);
        }
        select! {
            ready = wakeups.readable() => ready?.clear_ready(),
            () = sleep(pause) => {}
            Some(_) = replies.next() => {}
            Ok((mut stream, _)) = hooks.accept(), if may_reply => {
                next_summary = Instant::now() + SUMMARY_INTERVAL;
                let reply = journal_for(&stream, tracker).unwrap_or_default();
                replies.push(timeout(DRAIN_GRACE, async move { stream.write_all(&reply).await }));
            }
        }
    }
}

/// The kernel says who is asking, so a job gets its own record and no other.
fn journal_for(stream: &UnixStream, tracker: &mut HostTracker) -> Option<Vec<u8>> {
    let pid = stream.peer_cred().ok()?.pid().filter(|pid| *pid > 0)?;
    let (job, last) = tracker.preview_end(pid.cast_unsigned())?;
    Some(tracker.sink.journals.reply(job, last))
}

fn lock_state_directory(directory: &Path) -> anyhow::Result<File> {
    let open = || {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(directory)?;
        File::create(directory.join("lock"))
    };
    let lock = open()
        .with_context(|| format!("cannot use the state directory {}", directory.display()))?;
    if lock.try_lock().is_err() {
        bail!(
            "another agent is using {}: stop it, or set --state-dir",
            directory.display()
        );
    }
    Ok(lock)
}

pub(crate) fn listen(path: &Path) -> anyhow::Result<UnixListener> {
    let bind = || -> std::io::Result<_> {
        path.parent().map(fs::create_dir_all).transpose()?;
        if path.metadata().is_ok_and(|it| it.file_type().is_socket()) {
            fs::remove_file(path)?;
        }
        let listener = UnixListener::bind(path)?;
        fs::set_permissions(path, Permissions::from_mode(0o666))?;
        Ok(listener)
    };
    bind().with_context(|| format!("cannot listen at {}", path.display()))
}
