//! The long-running agent: probes to tracker to spool to ingest, on one thread.

use std::{
    cell::RefCell,
    fs::{self, DirBuilder, File, Permissions},
    os::unix::fs::{DirBuilderExt, PermissionsExt},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, bail};
use futures::{StreamExt, stream::FuturesUnordered};
use runprint_model::{AgentName, v1::Envelope};
use tokio::{
    io::{AsyncWriteExt, unix::AsyncFd},
    net::{UnixListener, UnixStream},
    select,
    signal::unix::{SignalKind, signal},
    sync::Notify,
    time::{Instant, sleep, timeout},
};

use crate::{
    handoff,
    kernel::{self, Probes, Ring},
    spool::Spool,
    summary::Journals,
    tracker::{self, Tracker},
    uplink::{self, Uplink},
};

const MESSAGE_GRACE: Duration = Duration::from_secs(2);
const DRAIN_GRACE: Duration = Duration::from_secs(5);
/// A job may ask for its summary as often as it likes, but not at the expense of its record.
const SUMMARY_INTERVAL: Duration = Duration::from_millis(100);
const MAX_SUMMARY_REPLIES: usize = 4;

pub struct Settings {
    pub probes: kernel::Options,
    pub tracker: tracker::Config,
    pub uplink: uplink::Settings,
    pub state_directory: PathBuf,
    pub spool_bytes: u64,
    pub hook_socket: PathBuf,
}

struct Recorder<'a> {
    agent: AgentName,
    tracker: Tracker,
    ring: AsyncFd<Ring>,
    journals: Journals,
    spool: &'a RefCell<Spool>,
    pushed: &'a Notify,
}

/// Runs until SIGTERM, which leaves the probes running for the next agent, or SIGINT, which
/// detaches them.
pub async fn run(settings: Settings) -> anyhow::Result<()> {
    let (agent, directory) = (settings.tracker.agent.clone(), &settings.state_directory);
    let health = settings.uplink.health.clone();
    let mut uplink = Uplink::new(agent.clone(), settings.uplink)?;
    let _lock = lock_state_directory(directory)?;
    let spool = RefCell::new(
        Spool::open(&directory.join("spool"), settings.spool_bytes)
            .context("cannot open the spool")?,
    );
    let hooks = listen(&settings.hook_socket)
        .with_context(|| format!("cannot listen at {}", settings.hook_socket.display()))?;
    let (mut terminate, mut interrupt) = (
        signal(SignalKind::terminate())?,
        signal(SignalKind::interrupt())?,
    );

    let state =
        handoff::take(directory, &settings.probes).context("cannot read the last agent's state")?;
    if let (None, Some(pins)) = (&state, &settings.probes.pin_directory) {
        kernel::detach(pins).context("cannot remove the last agent's probes")?;
    }
    let took_over = state.is_some();
    let (probes, mut ring, tables) = Probes::load(&settings.probes)?;
    let tracker = Tracker::new(
        settings.tracker,
        tables,
        state.unwrap_or_default(),
        &mut ring,
    );
    let journals = Journals::open(
        &directory.join("journals"),
        tracker.open_jobs(),
        uplink.token_name(),
    )?;
    let (ring, pushed) = (ring.into_async()?, Notify::new());
    let mut recorder = Recorder {
        agent,
        tracker,
        ring,
        journals,
        spool: &spool,
        pushed: &pushed,
    };
    recorder.tracker.spool_room = spool.borrow().room();
    kernel::release_free_memory();
    tracing::info!(scope = %settings.probes.scope.display(), took_over, "recording");
    health.set_started();

    let will_hand_over = select! {
        _ = terminate.recv() => probes.can_be_left_running(),
        _ = interrupt.recv() => false,
        () = uplink.run(&spool, &pushed) => unreachable!("the uplink never stops"),
        error = recorder.run(&hooks) => return Err(error.into()),
    };
    let state = recorder.stop(will_hand_over).await;
    let left = match &settings.probes.pin_directory {
        _ if will_hand_over => handoff::leave(directory, &settings.probes, state)
            .context("cannot save the agent's state, so running jobs will be incomplete")
            .and_then(|()| Ok(probes.leave_running()?)),
        Some(pins) => kernel::detach(pins).map_err(Into::into),
        None => Ok(()),
    };
    // Even if that failed, as it does on a full disk, when batches are in memory alone.
    if timeout(DRAIN_GRACE, uplink.drain(&spool)).await.is_err() {
        tracing::warn!("ingest has not taken every batch: the rest stay in the spool");
    }
    if let lost @ 1.. = spool.borrow_mut().write_the_rest() {
        tracing::error!(lost, "the disk refuses batches that ingest has not taken");
    }
    left
}

impl Recorder<'_> {
    async fn run(&mut self, hooks: &UnixListener) -> std::io::Error {
        let mut replies = FuturesUnordered::new();
        let mut next_summary = Instant::now();
        let open_jobs_gauge = metrics::gauge!("runprint_agent_open_jobs");
        loop {
            let envelopes = self.tracker.poll(self.ring.get_mut());
            self.store(envelopes);
            let open_jobs = u32::try_from(self.tracker.open_jobs().count()).unwrap_or(u32::MAX);
            open_jobs_gauge.set(open_jobs);
            let may_reply = replies.len() < MAX_SUMMARY_REPLIES && Instant::now() >= next_summary;
            let mut pause = self.tracker.until_next_poll();
            if Instant::now() < next_summary {
                pause = pause.min(SUMMARY_INTERVAL);
            }
            select! {
                ready = self.ring.readable() => match ready {
                    Ok(mut ready) => ready.clear_ready(),
                    Err(error) => return error,
                },
                () = sleep(pause) => {}
                Some(_) = replies.next() => {}
                Ok((mut stream, _)) = hooks.accept(), if may_reply => {
                    next_summary = Instant::now() + SUMMARY_INTERVAL;
                    let reply = self.summary_for(&stream).unwrap_or_default();
                    replies.push(timeout(DRAIN_GRACE, async move { stream.write_all(&reply).await }));
                }
            }
        }
    }

    /// The kernel says who is asking, so a job gets its own record and no other.
    fn summary_for(&mut self, stream: &UnixStream) -> Option<Vec<u8>> {
        let pid = stream
            .peer_cred()
            .ok()?
            .pid()?
            .try_into()
            .ok()
            .filter(|pid| *pid != 0)?;
        let envelopes = self.tracker.flush(self.ring.get_mut());
        self.store(envelopes);
        let (job, last) = self.tracker.preview_end(pid)?;
        Some(self.journals.reply(self.agent.to_string(), job, last))
    }

    fn store(&mut self, envelopes: Vec<Envelope>) {
        let mut spool = self.spool.borrow_mut();
        for envelope in envelopes {
            if let Err(error) = spool.push(&envelope) {
                tracing::error!(%error, "cannot spool a batch: its profile will say that it is missing");
            }
            if let Err(error) = self.journals.append(envelope) {
                tracing::warn!(%error, "cannot keep a batch for the step summary");
            }
            self.pushed.notify_one();
        }
        self.tracker.spool_room = spool.room();
    }

    async fn stop(mut self, will_hand_over: bool) -> tracker::State {
        let deadline = Instant::now() + MESSAGE_GRACE;
        loop {
            let envelopes = self.tracker.flush(self.ring.get_mut());
            self.store(envelopes);
            // Half a message is payload, which is never written down: wait for the rest.
            if will_hand_over && !self.tracker.is_mid_message() {
                return self.tracker.into_state();
            }
            if !will_hand_over || Instant::now() >= deadline {
                self.tracker.interrupt_all();
                let envelopes = self.tracker.flush(self.ring.get_mut());
                self.store(envelopes);
                return self.tracker.into_state();
            }
            sleep(Duration::from_millis(5)).await;
        }
    }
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

fn listen(path: &Path) -> std::io::Result<UnixListener> {
    if let Some(directory) = path.parent() {
        fs::create_dir_all(directory)?;
    }
    if path
        .symlink_metadata()
        .is_ok_and(|found| std::os::unix::fs::FileTypeExt::is_socket(&found.file_type()))
    {
        fs::remove_file(path)?;
    }
    let listener = UnixListener::bind(path)?;
    fs::set_permissions(path, Permissions::from_mode(0o666))?;
    Ok(listener)
}
