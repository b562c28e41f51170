//! A pull request's walkthrough: the check run that its unresolved threads fail, and the freeze
//! at merge. A change to a walkthrough wakes the pull request's task, so neither needs a webhook.

use runprint_github::{CheckReport, CheckState};
use runprint_model::text::counted;
use runprint_store::github::walkthroughs::ExplainedPull;
use runprint_walkthrough::page_route;

use crate::{
    CheckRun, Error,
    memory::{CheckMemory, digest},
    pull::Look,
};

impl Look<'_> {
    pub(crate) async fn keep_walkthrough(&mut self) -> Result<(), Error> {
        let (store, settings) = (&self.commenter.store, &self.commenter.settings);
        let explained = store
            .explained_pull(&self.lease.repo, self.pull.number)
            .await?;
        self.walkthrough_version = explained.as_ref().map(|pull| pull.version);
        if let (Some(pull), Some(merged_at)) = (&explained, self.pull.merged_at)
            && pull.merged_head.is_none()
        {
            let (head, at) = (self.pull.head.sha.as_str(), merged_at.as_millisecond());
            store.freeze_walkthroughs(pull, head, at).await?;
        }
        let is_wanted = explained.is_some() || settings.always_check_walkthrough;
        match &settings.check_run {
            Some(check) if is_wanted && self.pull.is_open() => {
                self.keep_threads_check(explained.as_ref(), check).await
            }
            _ => Ok(()),
        }
    }

    async fn keep_threads_check(
        &mut self,
        explained: Option<&ExplainedPull>,
        settings: &CheckRun,
    ) -> Result<(), Error> {
        let (commenter, head) = (self.commenter, &self.pull.head.sha);
        let route = page_route(self.api.name().as_str(), self.pull.number);
        let link = commenter.settings.comment.public_url.as_ref();
        let link = link.map(|url| format!("{url}{route}"));
        let report = self.threads_report(explained, link.as_deref()).await?;
        let sent = digest(format!("{} {report:?}", settings.name));
        let known = self.memory.threads_check.as_ref();
        let known = known.filter(|check| check.head == head.as_str());
        if known.is_some_and(|check| check.sent == sent) {
            return Ok(());
        }
        let (known, name) = (
            known.map(|it| it.id),
            format!("{} walkthrough", settings.name),
        );
        // If the answer is lost, the check may say either, so the next look must write it.
        if let Some(check) = &mut self.memory.threads_check {
            check.sent.clear();
        }
        commenter.renew(self.lease).await?;
        let put = self
            .api
            .put_linked_check_run(known, (&name, head), &report, link.as_deref());
        self.memory.threads_check = Some(CheckMemory {
            id: put.await?,
            head: head.to_string(),
            is_concluded: true,
            has_passed: report.state == CheckState::Success,
            source: String::new(),
            sent,
        });
        Ok(())
    }

    /// Counts and links only: it may be public, and what people wrote may not be.
    async fn threads_report(
        &self,
        explained: Option<&ExplainedPull>,
        link: Option<&str>,
    ) -> Result<CheckReport, Error> {
        let (store, head) = (&self.commenter.store, &self.pull.head.sha);
        let (unresolved, heads) = match explained {
            Some(pull) => (
                store.count_unresolved_threads(pull).await?,
                store.explained_heads(pull).await?,
            ),
            None => (0, Vec::new()),
        };
        let (short, number) = (head.short(), self.pull.number);
        let standing = if heads.iter().any(|it| it == head.as_str()) {
            format!("The author has explained `{short}`.")
        } else {
            format!("`{short}` has no walkthrough. `runprint pr explain {number}` starts one.")
        };
        let read = match link {
            _ if heads.is_empty() => String::new(),
            Some(link) => format!("\n\n[Read the walkthrough]({link})"),
            None => format!("\n\nRead the walkthrough with `runprint pr explain show {number}`."),
        };
        let (state, title) = match unresolved {
            0 if heads.is_empty() => (CheckState::Success, "No walkthrough".to_owned()),
            0 => (CheckState::Success, "No unresolved thread".to_owned()),
            count => (CheckState::Failure, counted(count, "unresolved thread")),
        };
        Ok(CheckReport {
            state,
            title,
            summary: standing + &read,
        })
    }
}
