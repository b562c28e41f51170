//! The check run, which carries the gate's verdict under the base branch's policy.

use runprint_github::{CheckReport, CheckState, Error::NotSmallFile};
use runprint_model::{
    text::visible,
    v1::{Review, ReviewState},
};
use runprint_policy::{Evidence, Outcome, Policy, Verdict};
use runprint_render::Public;

use crate::{
    CheckRun, Error,
    memory::{CheckMemory, digest},
    pull::Look,
};

impl Look<'_> {
    /// After "Re-run", GitHub waits for new check runs, even if they say the same.
    pub(crate) async fn take_rechecks(&mut self) -> Result<(), Error> {
        let asked = self
            .commenter
            .store
            .rechecks(&self.lease.repo, self.pull.number)
            .await?;
        if std::mem::replace(&mut self.memory.rechecks, asked) != asked {
            self.memory.check.take_if(|check| check.is_concluded);
            self.memory.threads_check = None;
        }
        Ok(())
    }

    pub(crate) async fn keep_check(
        &mut self,
        review: &Review,
        settings: &CheckRun,
    ) -> Result<(), Error> {
        self.cancel_check_of_other_head(review).await?;
        let is_running = (self.memory.check.as_ref()).is_some_and(|check| !check.is_concluded);
        let is_pending = review.state() == ReviewState::Pending;
        if (is_running && is_pending) || (!is_running && !self.pull.is_open()) {
            return Ok(());
        }
        // Never from the pull request, whose author would then write their own rules.
        let file = if is_pending {
            Ok(None)
        } else {
            self.api
                .file(&review.base_ref, &self.commenter.settings.policy_path)
                .await
        };
        let file = match file {
            Err(error @ NotSmallFile) => Err(error.to_string()),
            other => Ok(other?),
        };
        let content = file.as_ref().map(|file| file.as_ref().map(digest));
        let mut source = format!("{} {content:?}", self.source());
        let parse = |bytes: Vec<u8>| Policy::parse(&bytes).map_err(|error| error.to_string());
        let policy = file.and_then(|file| file.map(parse).transpose());
        if matches!(&policy, Ok(Some(policy)) if policy.reads_walkthrough()) {
            source = format!("{source} {:?}", self.walkthrough_version);
        }
        if (self.memory.check.as_ref()).is_some_and(|check| check.source == source) {
            return Ok(());
        }
        let report = match policy {
            Ok(policy) => self.judge(review, &policy.unwrap_or_default()).await?,
            Err(error) => CheckReport {
                state: CheckState::Failure,
                title: "The base branch's policy cannot be read".to_owned(),
                // One indented line, which Markdown shows as it is.
                summary: format!(
                    "    {:.2000}",
                    visible(&format!("{}: {error}", self.commenter.settings.policy_path))
                ),
            },
        };
        let id = self.write_check(&report, &settings.name).await?;
        self.memory.check = Some(CheckMemory {
            id,
            head: review.head_sha.clone(),
            is_concluded: report.state != CheckState::InProgress,
            has_passed: report.state == CheckState::Success,
            source,
            sent: fingerprint(&report),
        });
        Ok(())
    }

    async fn cancel_check_of_other_head(&mut self, review: &Review) -> Result<(), Error> {
        let check = self.memory.check.as_ref();
        if let Some(check) = check.filter(|check| check.head != review.head_sha) {
            if !check.is_concluded {
                let report = CheckReport {
                    state: CheckState::Cancelled,
                    title: "Superseded".to_owned(),
                    summary: "The pull request has moved to another commit.".to_owned(),
                };
                self.api.update_check_run(check.id, &report).await?;
            }
            self.memory.check = None;
        }
        Ok(())
    }

    pub(crate) async fn judge(
        &self,
        review: &Review,
        policy: &Policy,
    ) -> Result<CheckReport, Error> {
        let commenter = self.commenter;
        let mut evidence = Evidence::of(&commenter.head(review).await?, &self.rules.aliases);
        if policy.reads_walkthrough() {
            let (repo, number) = (&self.lease.repo, self.pull.number);
            let explanation = commenter.store.explanation(repo, number, &review.head_sha);
            let (walkthrough, marks) = explanation.await?;
            runprint_walkthrough::explain(
                &mut evidence,
                &review.base_ref,
                walkthrough.as_ref(),
                &marks,
            );
        }
        let verdict = Public::new(Verdict::new(evidence, policy), self.masks());
        Ok(CheckReport {
            // Branch protection takes a neutral conclusion for a pass.
            state: match verdict.outcome {
                Outcome::Pass => CheckState::Success,
                Outcome::Hold | Outcome::NoEvidence => CheckState::Failure,
                Outcome::Pending => CheckState::InProgress,
            },
            title: verdict.title(),
            summary: verdict.markdown(),
        })
    }

    async fn write_check(&self, report: &CheckReport, name: &str) -> Result<u64, Error> {
        self.commenter.renew(self.lease).await?;
        let mut found = None;
        if self.commenter.runs_once {
            let named = self.api.check_run_named(&self.pull.head.sha, name).await?;
            found = named.map(|(id, has_passed)| CheckMemory {
                id,
                is_concluded: has_passed.is_some(),
                ..CheckMemory::default()
            });
        }
        if let Some(check) = self.memory.check.as_ref().or(found.as_ref()) {
            // One that has concluded cannot run again, so a new one takes its place.
            let can_change = !check.is_concluded || report.state != CheckState::InProgress;
            if check.sent == fingerprint(report)
                || (can_change && self.api.update_check_run(check.id, report).await?)
            {
                return Ok(check.id);
            }
        }
        Ok(self
            .api
            .create_check_run(name, &self.pull.head.sha, report)
            .await?)
    }
}

fn fingerprint(report: &CheckReport) -> String {
    digest(format!(
        "{:?}\n{}\n{}",
        report.state, report.title, report.summary
    ))
}
