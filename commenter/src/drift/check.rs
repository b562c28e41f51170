//! The check run that shows a run's alerts on its commit.

use runprint_github::{CheckReport, CheckState};
use runprint_model::inert::shown_name;
use runprint_render::{Drift, Public, Rules};
use runprint_store::github::{FollowedRun, TaskLease};

use crate::{Commenter, Error, jobs::ListedRun, memory::digest};

impl Commenter {
    /// An alert shows at once. That there is none is said only when the run `is_over`.
    pub(super) async fn keep_drift_check(
        &self,
        lease: &TaskLease,
        listed: &ListedRun,
        mut memory: FollowedRun,
        is_over: bool,
    ) -> Result<(), Error> {
        let (repo, run) = (&lease.repo, &listed.run);
        let Some(settings) = &self.settings.check_run else {
            return Ok(());
        };
        let mut judged = self.store.judgements_of_run(repo, run.id).await?;
        judged.retain(|it| !it.lines.is_empty());
        let learning = judged.iter().filter(|it| it.baseline_runs == 0).count();
        let drift = Drift {
            alerts: self.store.alerts_of_run(repo, run.id).await?,
            compared: judged.len() - learning,
            learning,
            incomplete: judged.iter().filter(|it| !it.complete).count()
                + self.overdue_jobs(repo, listed).await?.len(),
        };
        let is_due = !drift.alerts.is_empty() || (is_over && !judged.is_empty());
        if !is_due && memory.check_id.is_none() {
            return Ok(());
        }
        let rules = Rules::of_stored(self.store.rules().await?)?;
        let masks = rules.masks_if(!run.repository.private);
        let (drift, pages) = (
            Public::new(drift, masks),
            self.settings.comment.public_url.as_ref(),
        );
        let report = CheckReport {
            state: match drift.is_conclusive() {
                _ if drift.is_open() => CheckState::Failure,
                true => CheckState::Success,
                false => CheckState::Neutral,
            },
            title: drift.title(),
            summary: drift.markdown(pages),
        };
        let sent = digest(format!("{report:?}"));
        if memory.check_digest == sent {
            return Ok(());
        }
        // One commit can have runs of several workflows and events, and GitHub shows one of a name.
        let file = run.workflow_path().rsplit('/').next().unwrap_or_default();
        let file = shown_name(&Public::new(file.to_owned(), masks));
        let name = format!("{} drift ({file}, {})", settings.name, run.event);
        let link = pages.map(|url| format!("{url}/alerts?repo={}", run.repository.full_name));
        self.renew(lease).await?;
        let api = self.api_of(run);
        if self.runs_once {
            memory.check_id = api
                .check_run_named(&run.head_sha, &name)
                .await?
                .map(|it| it.0);
        }
        let id = api.put_linked_check_run(
            memory.check_id,
            (&name, &run.head_sha),
            &report,
            link.as_deref(),
        );
        (memory.check_id, memory.check_digest) = (Some(id.await?), sent);
        Ok(self.store.follow_run(repo, run.id, &memory).await?)
    }
}
