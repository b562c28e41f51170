//! What a merged pull request brings to its base branch: its records, and either its word for what
//! was new in them or, if its gate had not passed, alerts about that.

use jiff::Timestamp;
use runprint_diff::{Cause, Deeds, Diff, Entry, HeadJob, KeySpec, Status, causes};
use runprint_github::{CheckState, Content, Error::Refused};
use runprint_model::{
    time::from_instant,
    v1::{Decision, Profile, Review, ReviewState},
};
use runprint_policy::Policy;
use runprint_store::{alerts::Decided, github::Judged, search::Repositories};

use crate::{Error, pull::Look};

impl Look<'_> {
    pub(crate) async fn enter_base_branch(&mut self, review: &Review) -> Result<(), Error> {
        let is_due = !self.memory.head.is_on_base_branch && review.state() != ReviewState::Pending;
        let Some(merged_at) = self.pull.merged_at.filter(|_| is_due) else {
            return Ok(());
        };
        let (commenter, base) = (self.commenter, &self.pull.base.name);
        let (head, has_passed) = (
            commenter.head(review).await?,
            self.has_passed(review).await?,
        );
        let mut vouched = Deeds::default();
        for job in &head.jobs {
            for profile in job.latest.iter().chain(&job.earlier) {
                let is_new = |it: &Entry| it.status == Status::New;
                if has_passed {
                    vouched.0.extend(
                        self.causes(job, profile, is_new)
                            .into_iter()
                            .flat_map(|it| it.deeds.0),
                    );
                }
                // A fork's record is no baseline, so the next push shows what it brought.
                if self.pull.is_from_fork()
                    || commenter.store.is_on_branch(&profile.id, base).await?
                {
                    continue;
                }
                let is_alert =
                    |it: &Entry| !is_new(it) || !(has_passed || job.base.runs.is_empty());
                let mut judged = Judged {
                    run: profile.run.clone().unwrap_or_default(),
                    profile_id: profile.id.clone(),
                    line: base.clone(),
                    entered_ms: Some(merged_at.as_millisecond()),
                    ..Judged::default()
                };
                judged.raised = commenter
                    .raised(&judged, merged_at, self.causes(job, profile, is_alert))
                    .await?;
                commenter
                    .store
                    .put_judged(self.lease, &judged, commenter.now_ms())
                    .await?;
            }
        }
        self.vouch(review, &vouched, merged_at).await?;
        self.memory.head.is_on_base_branch = true;
        Ok(())
    }

    fn causes(
        &self,
        job: &HeadJob,
        profile: &Profile,
        wanted: impl Fn(&Entry) -> bool,
    ) -> Vec<Cause> {
        let aliases = &self.rules.aliases;
        causes(
            &Diff::new(&job.base, [profile], KeySpec::exact(aliases)),
            aliases,
            wanted,
        )
    }

    /// By the check run's last word or, with none, by the policy from before the merge. The branch's
    /// own would be the one that the pull request wrote.
    async fn has_passed(&self, review: &Review) -> Result<bool, Error> {
        let check = self
            .memory
            .check
            .as_ref()
            .filter(|it| it.head == review.head_sha && it.is_concluded);
        if let Some(check) = check {
            return Ok(check.has_passed);
        }
        if let Some(check) = self
            .commenter
            .settings
            .check_run
            .as_ref()
            .filter(|_| self.commenter.runs_once)
            && let Some((_, Some(has_passed))) = self
                .api
                .check_run_named(&self.pull.head.sha, &check.name)
                .await?
        {
            return Ok(has_passed);
        }
        let path = &self.commenter.settings.policy_path;
        let file = match self.api.content(&self.pull.base.sha, path).await {
            Ok(Some(Content::File(file))) => Some(file),
            // An App that keeps no check run need not read files.
            Ok(_) | Err(Refused { .. }) => None,
            Err(error) => return Err(error.into()),
        };
        let policy = file
            .and_then(|it| Policy::parse(&it).ok())
            .unwrap_or_default();
        Ok(self.judge(review, &policy).await?.state == CheckState::Success)
    }

    /// Also accepts what its own branch's pushes raised before there was a pull request.
    async fn vouch(
        &self,
        review: &Review,
        deeds: &Deeds,
        merged_at: Timestamp,
    ) -> Result<(), Error> {
        let (store, repo, line) = (
            &self.commenter.store,
            &self.lease.repo,
            &self.pull.head.name,
        );
        if deeds.is_empty() {
            return Ok(());
        }
        store
            .vouch(
                repo,
                review.pull_request,
                &review.head_sha,
                deeds.to_bytes(),
            )
            .await?;
        let decision = Decision {
            accepted: true,
            by: format!("pull request #{}", review.pull_request),
            reason: "It showed this, its gate passed, and it was merged.".to_owned(),
            time: Some(from_instant(merged_at)),
            ..Decision::default()
        };
        for (alert_id, own) in store.open_alerts_on(repo, line).await? {
            if !self.pull.is_from_fork() && Deeds::from_bytes(&own).0.is_subset(&deeds.0) {
                let jobs = Decided {
                    alert_id,
                    repositories: Repositories::Ids(vec![repo.clone()]),
                    version: None,
                    line: Some(line.clone()),
                };
                store.decide(&jobs, &decision).await?;
            }
        }
        Ok(())
    }
}
