//! A stored walkthrough with all that is shown beside it, as one visitor may see it.

use runprint_diff::Head;
use runprint_model::{CommitSha, review::profile_ids, time::milliseconds, v1::Review};
use runprint_render::{Mask, Masks, Public};
use runprint_store::github::{
    KnownPull,
    walkthroughs::{ExplainedPull, Thread},
};
use runprint_walkthrough::{
    Account, Extent, HeadChains, Walkthrough, has_base, mask_walkthrough, page_route,
    write::{self, Status},
};

use crate::{
    web::{Failure, Repo, Site, Visitor},
    work::Turn,
};

pub struct Loaded {
    pub repo: Repo,
    pub pull: ExplainedPull,
    pub walkthrough: Walkthrough,
    pub record: HeadChains,
    pub review: Option<Review>,
    /// Every head that has a walkthrough, oldest first.
    pub heads: Vec<String>,
    /// The pull request's, as far as it is known.
    pub present_head: Option<String>,
    /// It is the revision that the page shows when none is asked for.
    pub is_default: bool,
    /// The pull request is closed, and was not merged.
    pub is_closed: bool,
    /// The pull request has had its base changed since, and so has another diff.
    pub is_retargeted: bool,
    /// With the visitor's own drafts.
    pub threads: Vec<Thread>,
    viewer: Option<u64>,
}

/// Whoever wrote something keeps it, so that they can edit it.
impl Mask for Loaded {
    fn mask(&mut self, masks: &Masks) {
        self.record.mask(masks);
        self.review.mask(masks);
        mask_walkthrough(masks, &mut self.walkthrough, self.viewer);
        for Thread {
            anchor, comments, ..
        } in &mut self.threads
        {
            let others = comments
                .iter_mut()
                .filter(|it| Some(it.author.id) != self.viewer);
            for text in others.map(|it| &mut it.body).chain([&mut anchor.claim]) {
                *text = masks.prose(text);
            }
        }
    }
}

/// `revision` is a commit's id or its start. Without one, it is the merged head's walkthrough,
/// or else the one that was applied last. `None` if the pull request has none at all.
pub async fn load(
    visitor: &Visitor,
    repo: &Repo,
    number: u64,
    revision: &str,
) -> Result<Option<Public<Loaded>>, Failure> {
    let store = visitor.site().store();
    let Some(pull) = store.explained_pull(&repo.id, number).await? else {
        return Ok(None);
    };
    let heads = store.explained_heads(&pull).await?;
    let merged = pull
        .merged_head
        .as_ref()
        .filter(|head| heads.contains(head));
    let default = store.walkthrough(&pull, merged.map(String::as_str)).await?;
    let default = default.ok_or(Failure::NotFound)?;
    let known = store.pull(&repo.id, number).await?;
    let is_closed = pull.merged_head.is_none() && known.as_ref().is_some_and(|it| !it.is_open);
    let known = known.map(|known| present_head(&known, &default, &heads));
    let present_head = pull.merged_head.clone().or(known);
    let is_default = revision.is_empty() || *named(&heads, revision)? == default.head_sha;
    let walkthrough = if is_default {
        default
    } else {
        let asked = store.walkthrough(&pull, Some(named(&heads, revision)?));
        asked.await?.ok_or(Failure::NotFound)?
    };
    let has_moved_on = pull.merged_head.is_some() || heads.last() != Some(&walkthrough.head_sha);
    let (review, mut record) = record(visitor, repo, number, &walkthrough.head_sha).await?;
    if review.is_none() && has_moved_on {
        record.extent = Extent::Lacking(vec!["no job was recorded".to_owned()]);
    }
    let is_retargeted = review
        .as_ref()
        .is_some_and(|it| !has_base(&walkthrough, &it.base_ref));
    let viewer = visitor.user().map(|user| user.id);
    let threads = store.threads(&pull, viewer).await?;
    let loaded = Loaded {
        repo: repo.clone(),
        pull,
        walkthrough,
        record,
        review,
        heads,
        present_head,
        is_default,
        is_closed,
        is_retargeted,
        threads,
        viewer,
    };
    Ok(Some(Public::new(loaded, visitor.masks(repo.view))))
}

fn named<'a>(heads: &'a [String], revision: &str) -> Result<&'a String, Failure> {
    let revision = revision.to_ascii_lowercase();
    let mut found = heads.iter().filter(|head| head.starts_with(&revision));
    found
        .next()
        .filter(|_| found.next().is_none())
        .ok_or(Failure::NotFound)
}

/// Applying asks GitHub itself, and may so hear of a push before the commenter does. GitHub's
/// times are in whole seconds.
fn present_head(known: &KnownPull, latest: &Walkthrough, heads: &[String]) -> String {
    let head = known.head.to_string();
    let is_earlier = match milliseconds(latest.pull_request_updated_at) {
        Some(at) if at == known.updated_ms => heads.contains(&head),
        at => at > Some(known.updated_ms),
    };
    if is_earlier {
        latest.head_sha.clone()
    } else {
        head
    }
}

/// The head's chains without masks, and the review that they come from.
pub async fn record(
    visitor: &Visitor,
    repo: &Repo,
    number: u64,
    head: &str,
) -> Result<(Option<Review>, HeadChains), Failure> {
    let head: CommitSha = head.parse().map_err(|_| Failure::Unavailable)?;
    let store = visitor.site().store();
    let Some(review) = store.review(&repo.id, number, &head).await? else {
        return Ok((None, HeadChains::default()));
    };
    let turn = Turn::of(repo.name.as_str()).await;
    let profiles = store.reviewed_profiles(&profile_ids(&review)).await?;
    let aliases = visitor.aliases().clone();
    let made = turn.run(move |_| {
        let record = HeadChains::of(&Head::of_review(&review, profiles), &aliases);
        Ok((Some(review), record))
    });
    Ok(made.await?)
}

impl Loaded {
    pub fn route(&self) -> String {
        page_route(self.repo.name.as_str(), self.pull.number)
    }

    pub fn is_frozen(&self) -> bool {
        self.pull.merged_head.is_some()
    }

    pub fn newer_head(&self) -> Option<&str> {
        let present = self.present_head.as_deref();
        present.filter(|head| *head != self.walkthrough.head_sha)
    }

    /// `present_head` is GitHub's word, which the commenter may not have heard yet.
    pub fn status(&self, site: &Site, account: &Account, present_head: &str) -> Status {
        let submitted = self.threads.iter().filter(|thread| !thread.is_draft());
        let successor = account.successors();
        let threads = submitted.map(|thread| {
            let comments = thread
                .comments
                .iter()
                .filter(|it| it.submitted_ms.is_some());
            write::Thread {
                place: match successor(&thread.anchor) {
                    _ if thread.anchor.block_id.is_empty() => "unaccounted for".to_owned(),
                    Some(section) => section.placed.block.id.clone(),
                    None => format!(
                        "a block of {:.7}: {}",
                        thread.anchor.head_sha, thread.anchor.claim
                    ),
                },
                is_resolved: thread.resolved_by.is_some(),
                comments: comments
                    .map(|it| (it.author.clone(), it.body.clone()))
                    .collect(),
            }
        });
        let head = &self.walkthrough.head_sha;
        Status {
            pull_request: format!("{}#{}", self.repo.name, self.pull.number),
            url: site
                .public_url()
                .map(|url| format!("{url}{}?revision={head:.12}", self.route())),
            is_frozen: self.is_frozen(),
            newer_head: (present_head != head).then(|| present_head.to_owned()),
            is_retargeted: self.is_retargeted,
            revisions: self.heads.clone(),
            threads: threads.collect(),
        }
    }
}
