//! Who is calling, and the pull request as their own token reads it. So nobody learns through
//! Runprint what their token could not, and the App needs no right to read code.

use std::collections::{BTreeSet, HashMap};

use futures::{StreamExt, TryStreamExt, stream};
use runprint_github::{Content, Error, PullDetails, RepoName, Repository};
use runprint_model::CommitSha;
use runprint_walkthrough::{
    CodeDiff, Source,
    model::{File, Person},
};
use tonic::{Status, metadata::MetadataMap};

use crate::web::{Failure, Repo, Site, Visitor};

const TOKEN: &str = "x-github-token";
const FILES_AT_ONCE: usize = 8;

pub struct Caller {
    pub visitor: Visitor,
    pub person: Person,
}

/// A pull request that the caller may read.
pub struct Pull<'a> {
    api: Repository<'a>,
    pub repo: Repo,
    pub details: PullDetails,
}

impl Caller {
    pub async fn identify(site: &Site, metadata: &MetadataMap) -> Result<Self, Status> {
        let token = metadata.get(TOKEN).and_then(|token| token.to_str().ok());
        let token = token.ok_or_else(|| Status::unauthenticated(format!("{TOKEN} is missing")))?;
        let visitor = site.visitor_of_github_token(token).await.map_err(|failure| match failure {
            Failure::SignInNeeded => Status::unauthenticated(
                "GitHub knows no person by this token; a workflow's or an App's own will not do",
            ),
            other => other.into(),
        })?;
        let user = visitor.user().ok_or(Failure::SignInNeeded)?;
        let person = Person {
            id: user.id,
            login: user.login.clone(),
        };
        Ok(Self { visitor, person })
    }

    pub async fn pull(&self, repository: &str, number: u64) -> Result<Pull<'_>, Status> {
        let name = repository.parse::<RepoName>();
        let name = name.map_err(|error| Status::invalid_argument(error.to_string()))?;
        let repo =
            self.visitor
                .repository(name.as_str())
                .await
                .map_err(|failure| match failure {
                    Failure::NotFound => Status::not_found(format!(
                        "no job of {name} has been recorded here, or {} may not read it",
                        self.person.login
                    )),
                    other => other.into(),
                })?;
        let github = self.visitor.github().ok_or(Failure::SignInNeeded)?;
        let api = github.repository(repo.name.clone());
        let details = details(&api, &repo, number).await?;
        Ok(Pull { api, repo, details })
    }
}

async fn details(api: &Repository<'_>, repo: &Repo, number: u64) -> Result<PullDetails, Status> {
    let details = Box::pin(api.pull_details(number)).await.map_err(refusal)?;
    let details = details.filter(|it| it.pull.base.repo_id() == Some(repo.id.id));
    let name = &repo.name;
    details.ok_or_else(|| Status::not_found(format!("GitHub shows this token no {name}#{number}")))
}

/// The request was made with the caller's token, so its cause is theirs to know.
#[allow(clippy::needless_pass_by_value, reason = "it is passed to map_err")]
fn refusal(error: Error) -> Status {
    match error {
        Error::Refused { .. } => Status::permission_denied(error.to_string()),
        _ => Status::unavailable(error.to_string()),
    }
}

impl Pull<'_> {
    pub fn number(&self) -> u64 {
        self.details.pull.number
    }

    pub fn head(&self) -> &CommitSha {
        &self.details.pull.head.sha
    }

    /// The diff, and how many files GitHub leaves out of it. The list does not say which head
    /// it is of, so it is read again if that moved meanwhile.
    pub async fn files(&mut self) -> Result<(Vec<File>, u32), Status> {
        for _ in 0..3 {
            let listed = Box::pin(self.api.changed_files(self.number())).await;
            let listed = listed.map_err(refusal)?;
            let now = details(&self.api, &self.repo, self.number()).await?;
            let before = std::mem::replace(&mut self.details, now);
            let (now, before) = (&self.details.pull, before.pull);
            if (&now.head.sha, &now.base.sha) != (&before.head.sha, &before.base.sha) {
                continue;
            }
            let count = u32::try_from(listed.len()).unwrap_or(u32::MAX);
            let entries = listed.into_iter().map(|file| File {
                path: file.filename,
                previous_path: file.previous_filename.unwrap_or_default(),
                status: file.status,
                // Without one, a mark on the file holds for this head alone.
                blob_sha: file.sha.unwrap_or_else(|| now.head.sha.to_string()),
                additions: file.additions,
                deletions: file.deletions,
                patch: file.patch.unwrap_or_default(),
            });
            let unlisted = self.details.changed_files.saturating_sub(count);
            return Ok((CodeDiff::bounded(entries.collect()), unlisted));
        }
        Err(Status::aborted("the head keeps moving; try again"))
    }

    /// Those of these files that the head has.
    pub async fn sources(
        &self,
        paths: BTreeSet<String>,
    ) -> Result<HashMap<String, Source>, Status> {
        let read = stream::iter(paths).map(|path| async move {
            let content = Box::pin(self.api.content(self.head(), &path)).await;
            let source = content.map_err(refusal)?.map(|content| match content {
                Content::File(bytes) if !bytes.contains(&0) => {
                    Source::Text(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
                }
                _ => Source::Opaque,
            });
            Ok::<_, Status>(source.map(|source| (path, source)))
        });
        let read: Vec<_> = read.buffer_unordered(FILES_AT_ONCE).try_collect().await?;
        Ok(read.into_iter().flatten().collect())
    }
}
