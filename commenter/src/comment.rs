//! Keeps exactly one comment on a pull request, with few writes.

use std::time::Duration;

use runprint_github::{Comment, Repository};
use runprint_model::v1::{Review, ReviewState};
use runprint_render::{MARKER, Options, Public, render};

use crate::{
    Commenter, Error, Next,
    memory::{Written, digest},
    pull::Look,
    sooner,
};

/// How long a comment that may have been made gets to show in the list.
const LIST_LAG: Duration = Duration::from_secs(10);
/// How long after a second one was sent the list is watched for both.
const DOUBLE_WATCH: Duration = Duration::from_mins(10);
/// Edits of a pending comment that only add the jobs that have landed.
const MAX_PROGRESS_EDITS: u32 = 4;
const LONGEST_EDIT_WAIT: Duration = Duration::from_mins(5);

impl Commenter {
    /// Oldest first.
    pub(crate) async fn own_comments(
        &self,
        api: &Repository<'_>,
        pull: u64,
    ) -> Result<Vec<Comment>, Error> {
        let author = self.github.author().await?;
        let mut comments = api.comments(pull).await?;
        comments.retain(|it| author.wrote(it) && it.body.starts_with(MARKER));
        Ok(comments)
    }
}

impl Look<'_> {
    pub(crate) async fn keep_comment(
        &mut self,
        review: &Review,
        may_post: bool,
    ) -> Result<Next, Error> {
        let now = self.commenter.now();
        let existing = self.find_comment().await?;
        let memory = &mut self.memory.comment;
        memory.doubled_at = memory.doubled_at.filter(|at| now < *at + DOUBLE_WATCH);
        if existing.is_none() {
            let shown_by = memory.posted_at.map(|at| at + LIST_LAG);
            let shown_by = shown_by.filter(|by| now < *by);
            if shown_by.is_some() || !may_post {
                return Ok(shown_by);
            }
        }
        let next = self.update_comment(review, existing).await?;
        let watch = self.memory.comment.doubled_at;
        let watch = watch.map(|_| now + self.commenter.settings.waits.poll);
        Ok(sooner(next, watch))
    }

    async fn find_comment(&mut self) -> Result<Option<Comment>, Error> {
        let memory = &mut self.memory.comment;
        // By its id, since lists lag and an edit may have removed the marker.
        let mut found = match memory.id {
            Some(id) => self.api.comment(id).await?,
            None => None,
        };
        let is_fresh = self.commenter.now() < memory.written.at + LIST_LAG;
        if memory.id.is_some() && found.is_none() && is_fresh {
            // It may be too new to be shown, rather than deleted.
            memory.posted_at = Some(memory.written.at);
        }
        if found.is_none() || memory.doubled_at.is_some() {
            let own = self.commenter.own_comments(&self.api, self.pull.number);
            for comment in own.await? {
                match &found {
                    None => found = Some(comment),
                    Some(kept) if kept.id == comment.id => {}
                    Some(_) => self.api.delete_comment(comment.id).await?,
                }
            }
        }
        if let Some(comment) = &found {
            (memory.id, memory.posted_at) = (Some(comment.id), None);
        }
        Ok(found)
    }

    async fn update_comment(
        &mut self,
        review: &Review,
        existing: Option<Comment>,
    ) -> Result<Next, Error> {
        let (commenter, last) = (self.commenter, &self.memory.comment.written);
        let (now, is_pending) = (commenter.now(), review.state() == ReviewState::Pending);
        let phase = phase_of(review, review.state());
        let source = self.source();
        let is_intact = (existing.as_ref()).is_some_and(|it| digest(&it.body) == last.stored);
        let is_same_phase = last.phase == phase;
        if is_intact && is_same_phase {
            if last.source == source || (is_pending && last.edits >= MAX_PROGRESS_EDITS) {
                return Ok(None);
            }
            let wait = commenter.settings.waits.edit * 3_u32.pow(last.edits.min(10));
            let allowed_at = last.at + wait.min(LONGEST_EDIT_WAIT);
            if now < allowed_at {
                return Ok(Some(allowed_at));
            }
        }

        let head = Public::new(commenter.head(review).await?, self.masks());
        let mut options = Options {
            aliases: self.rules.aliases.clone(),
            explainer_open: last.explainer_open,
            ..commenter.settings.comment.clone()
        };
        let mut body = render(&head, &options);
        let says_the_same = digest(&*body) == last.sent;
        if !says_the_same && options.explainer_open == self.memory.head.has_recorded_body {
            options.explainer_open = !options.explainer_open;
            body = render(&head, &options);
        }
        let was_final = last.phase.starts_with(&review.head_sha)
            && last.phase != phase_of(review, ReviewState::Pending);
        let mut written = Written {
            phase,
            source,
            sent: digest(&*body),
            stored: last.stored.clone(),
            explainer_open: options.explainer_open,
            at: last.at,
            edits: if is_same_phase { last.edits } else { 0 },
        };
        match existing {
            Some(_) if is_intact && says_the_same => {}
            Some(comment) if comment.body == *body => written.stored = digest(&*body),
            existing => {
                let Some(comment) = self.write_comment(existing, &body).await? else {
                    return Ok(Some(now));
                };
                self.memory.comment.id = Some(comment.id);
                (written.stored, written.at) = (digest(&comment.body), now);
                written.edits += u32::from(is_same_phase && !says_the_same);
                metrics::counter!("runprint_commenter_comment_writes_total").increment(1);
                if let Some(ended) = self.jobs_ended_at.filter(|_| !is_pending && !was_final) {
                    let delay = commenter.now().duration_since(ended).as_secs_f64();
                    metrics::histogram!("runprint_commenter_time_to_comment_seconds")
                        .record(delay.max(0.0));
                }
                let state = review.state().as_str_name();
                tracing::info!(head = review.head_sha, state, "wrote the comment");
            }
        }
        self.memory.head.has_recorded_body |= !is_pending;
        self.memory.comment.written = written;
        Ok(None)
    }

    /// `None` if the head has moved or the comment is gone, and it takes another look.
    async fn write_comment(
        &mut self,
        existing: Option<Comment>,
        body: &Public<String>,
    ) -> Result<Option<Comment>, Error> {
        let (number, now) = (self.pull.number, self.commenter.now());
        let latest = self.api.pull_request(number).await?;
        if latest.is_none_or(|latest| latest.head.sha != self.pull.head.sha) {
            return Ok(None);
        }
        self.commenter.renew(self.lease).await?;
        if let Some(comment) = existing {
            return Ok(self.api.update_comment(comment.id, body).await?);
        }
        // GitHub has no way to make a comment at most once, so the attempt is stored first.
        let memory = &mut self.memory.comment;
        let earlier = memory.posted_at.replace(now);
        memory.doubled_at = earlier.map(|_| now).or(memory.doubled_at);
        self.save().await?;
        let posted = self.api.create_comment(number, body).await;
        match &posted {
            Ok(_) => self.memory.comment.posted_at = None,
            Err(error) if error.may_have_taken_effect() => {}
            Err(_) => self.memory.comment.posted_at = earlier,
        }
        Ok(Some(posted?))
    }
}

fn phase_of(review: &Review, state: ReviewState) -> String {
    format!("{} {}", review.head_sha, i32::from(state))
}
