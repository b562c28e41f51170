//! Takes tasks from the store as they fall due, and gives them back.

use std::{collections::HashMap, sync::Arc, time::Duration};

use runprint_store::{
    RepoId, StoreError,
    github::{Task, TaskLease},
    github_host,
};
use tokio::{
    sync::Notify,
    task::{Id, JoinSet},
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;
use tracing::{Instrument, info, warn};

use crate::{Commenter, Error, Next, from_ms};

/// Well below the 100 requests at once that GitHub allows.
const MAX_TASKS: usize = 48;
/// So that a repository for which GitHub answers slowly leaves room for the others.
const MAX_TASKS_OF_REPOSITORY: usize = 4;
/// How long a task waits for a replica that died. Longer than a request can take.
const LEASE: Duration = Duration::from_secs(30);
const RENEWAL: Duration = Duration::from_secs(5);
/// The longest time for which work that nobody announced goes unseen.
const TICK: Duration = Duration::from_secs(1);
const SHUTDOWN_GRACE: Duration = Duration::from_secs(10);
const NOTICES_AT_ONCE: u32 = 256;
const LONGEST_RETRY: Duration = Duration::from_mins(10);
/// About a day of refusals. Any later event wakes the task again.
const MAX_REFUSALS: u32 = 150;

impl Commenter {
    /// Works until `shutdown`. `landed` says that the store's outbox has something new.
    pub async fn run(self: Arc<Self>, landed: Arc<Notify>, shutdown: CancellationToken) {
        let mut running = JoinSet::new();
        let mut repositories = HashMap::new();
        loop {
            let started = self.start_due(&mut running, &mut repositories).await;
            let pause = started.unwrap_or_else(|error| {
                warn!(%error, "cannot read the commenter's tasks");
                TICK
            });
            tokio::select! {
                biased;
                () = shutdown.cancelled() => break,
                Some(ended) = running.join_next_with_id() => {
                    // After a panic the task's lease runs out, and it is tried again.
                    repositories.remove(&ended.map_or_else(|panic| panic.id(), |(id, ())| id));
                }
                () = landed.notified() => {}
                () = self.woken.notified() => {}
                () = sleep(pause) => {}
            }
        }
        let finish = async { while running.join_next().await.is_some() {} };
        let _ = timeout(SHUTDOWN_GRACE, finish).await;
    }

    /// In place of [`Self::run`], for a caller that moves the clock itself: does one task, if
    /// one is due, and returns when the next is.
    pub async fn step(&self) -> Result<Next, StoreError> {
        while self.take_notices().await? {}
        if let Some(lease) = self.take(&[]).await? {
            self.work(lease).await;
        }
        let due = self.store.next_task_due(self.host(), &[]).await?;
        Ok(due.map(from_ms))
    }

    /// Returns how long there is nothing more to start.
    async fn start_due(
        self: &Arc<Self>,
        running: &mut JoinSet<()>,
        repositories: &mut HashMap<Id, u64>,
    ) -> Result<Duration, StoreError> {
        let more_notices = self.take_notices().await?;
        let mut pause = TICK;
        while running.len() < MAX_TASKS {
            let count = |id: &u64| repositories.values().filter(|other| *other == id).count();
            let mut busy: Vec<_> = repositories.values().copied().collect();
            busy.retain(|id| count(id) >= MAX_TASKS_OF_REPOSITORY);
            let Some(due) = self.store.next_task_due(self.host(), &busy).await? else {
                break;
            };
            if let Ok(wait @ 1..) = u64::try_from(due - self.now_ms()) {
                pause = pause.min(Duration::from_millis(wait));
                break;
            }
            if let Some(lease) = self.take(&busy).await? {
                let (commenter, repository) = (Arc::clone(self), lease.repo.id);
                let task = running.spawn(async move { commenter.work(lease).await });
                repositories.insert(task.id(), repository);
            }
        }
        Ok(if more_notices { Duration::ZERO } else { pause })
    }

    /// Turns the profiler's notices into tasks. True if there may be more.
    async fn take_notices(&self) -> Result<bool, StoreError> {
        let notices = self.store.outbox(NOTICES_AT_ONCE).await?;
        let mut last = None;
        for notice in &notices {
            let run = &notice.job.run;
            let repo = RepoId {
                host: github_host(&run.server_url),
                id: run.repository_id,
            };
            let task = (repo, Task::Run(run.run_id));
            if run.run_id != 0 && last.as_ref() != Some(&task) {
                if task.0.host != self.host() {
                    let (theirs, ours) = (&task.0.host, self.host());
                    warn!(
                        ?theirs,
                        ours, "a job ran for another GitHub than this commenter's"
                    );
                }
                self.store.wake(&task.0, task.1, self.now_ms()).await?;
                last = Some(task);
            }
            self.store.clear_notice(notice.id).await?;
        }
        Ok(notices.len() == NOTICES_AT_ONCE as usize)
    }

    pub(crate) fn host(&self) -> &str {
        self.github.endpoints().host()
    }

    async fn take(&self, busy: &[u64]) -> Result<Option<TaskLease>, StoreError> {
        let now = self.now();
        let (now, until) = (now.as_millisecond(), (now + LEASE).as_millisecond());
        self.store.take_task(self.host(), busy, now, until).await
    }

    async fn work(&self, mut lease: TaskLease) {
        let span = tracing::info_span!("task", repository = lease.repo.id, task = ?lease.task);
        let work = async {
            let outcome = tokio::select! {
                biased;
                outcome = self.perform(&lease) => outcome,
                error = self.keep_lease(&lease) => Err(error.into()),
            };
            let next = self.next_try(&mut lease, outcome);
            let rested = (self.now() + self.settings.waits.recheck).as_millisecond();
            // Rounded up, so that what was waited for has come.
            let due = next.map(|next| next.as_millisecond() + 1);
            if let Err(error) = self.store.finish_task(&lease, rested, due).await {
                warn!(%error, "cannot give the task back");
            }
        };
        work.instrument(span).await;
    }

    async fn perform(&self, lease: &TaskLease) -> Result<Next, Error> {
        match lease.task {
            Task::Run(id) => self.confirm_run(lease, id).await,
            Task::PullRequest(number) => Box::pin(self.update_pull(lease, number)).await,
            Task::Sweep => self.sweep(lease).await,
        }
    }

    /// Returns only when the lease is lost.
    async fn keep_lease(&self, lease: &TaskLease) -> StoreError {
        loop {
            sleep(RENEWAL).await;
            if let Err(error) = self.renew(lease).await {
                return error;
            }
        }
    }

    /// Fails if another replica has taken the task over.
    pub(crate) async fn renew(&self, lease: &TaskLease) -> Result<(), StoreError> {
        let until = (self.now() + LEASE).as_millisecond();
        self.store.renew_task(lease, until).await
    }

    fn next_try(&self, lease: &mut TaskLease, outcome: Result<Next, Error>) -> Next {
        use runprint_github::Error::{NotInstalled, RateLimited, Refused};
        let count = |outcome: &'static str| {
            metrics::counter!("runprint_commenter_tasks_total", "outcome" => outcome).increment(1);
        };
        match outcome {
            Ok(next) => {
                count("done");
                lease.failures = 0;
                next
            }
            Err(Error::GitHub(RateLimited { until })) => {
                count("rate_limited");
                info!(%until, "waiting for GitHub's rate limit");
                Some(until)
            }
            Err(error) => {
                lease.failures = lease.failures.saturating_add(1);
                let refused = matches!(error, Error::GitHub(Refused { .. } | NotInstalled { .. }));
                if refused && lease.failures >= MAX_REFUSALS {
                    count("given_up");
                    warn!(%error, "giving the task up");
                    return None;
                }
                count("failed");
                warn!(%error, "the task failed and will be tried again");
                let pause = self.settings.waits.recheck * (1 << (lease.failures - 1).min(20));
                Some(self.now() + pause.min(LONGEST_RETRY))
            }
        }
    }
}
