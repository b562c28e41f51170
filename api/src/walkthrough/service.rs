//! The `WalkthroughService`.

use runprint_model::v1::{
    ApplyWalkthroughRequest, ApplyWalkthroughResponse, GetWalkthroughRequest,
    GetWalkthroughResponse, ScaffoldWalkthroughRequest, ScaffoldWalkthroughResponse,
    WalkthroughReport,
    apply_walkthrough_request::Part,
    apply_walkthrough_response::Problem,
    walkthrough_service_server::{WalkthroughService, WalkthroughServiceServer},
};
use runprint_render::Public;
use runprint_walkthrough::{
    Account, HeadChains, Walkthrough, limits, mask_walkthrough,
    write::{self, Subject},
};
use tokio::sync::Semaphore;
use tonic::{Code, Request, Response, Status, Streaming, service::Routes};

use super::{
    apply, load,
    revision::{Caller, Pull},
};
use crate::{
    web::{Failure, Site},
    work::off_thread,
};

/// Each may hold a diff and its attachments.
const CALLS_AT_ONCE: usize = 8;
const MAX_MESSAGE_BYTES: usize = limits::ATTACHMENT_BYTES + (1 << 20);

pub fn add_service(routes: Routes, site: Site) -> Routes {
    let turns = Semaphore::new(CALLS_AT_ONCE);
    let server = WalkthroughServiceServer::new(Service { site, turns });
    routes.add_service(server.max_decoding_message_size(MAX_MESSAGE_BYTES))
}

struct Service {
    site: Site,
    turns: Semaphore,
}

fn answer<T>(method: &'static str, result: Result<T, Status>) -> Result<Response<T>, Status> {
    let code = format!(
        "{:?}",
        result.as_ref().map_or_else(Status::code, |_| Code::Ok)
    );
    metrics::counter!("runprint_api_requests_total", "method" => method, "code" => code)
        .increment(1);
    result.map(Response::new)
}

async fn record(caller: &Caller, pull: &Pull<'_>) -> Result<Public<HeadChains>, Failure> {
    let (visitor, head) = (&caller.visitor, pull.head().as_str());
    let (_, record) = load::record(visitor, &pull.repo, pull.number(), head).await?;
    Ok(Public::new(record, visitor.masks(pull.repo.view)))
}

#[tonic::async_trait]
impl WalkthroughService for Service {
    async fn scaffold_walkthrough(
        &self,
        request: Request<ScaffoldWalkthroughRequest>,
    ) -> Result<Response<ScaffoldWalkthroughResponse>, Status> {
        answer(
            "ScaffoldWalkthrough",
            Box::pin(self.scaffold(request)).await,
        )
    }

    async fn apply_walkthrough(
        &self,
        request: Request<Streaming<ApplyWalkthroughRequest>>,
    ) -> Result<Response<ApplyWalkthroughResponse>, Status> {
        answer("ApplyWalkthrough", Box::pin(self.apply(request)).await)
    }

    async fn get_walkthrough(
        &self,
        request: Request<GetWalkthroughRequest>,
    ) -> Result<Response<GetWalkthroughResponse>, Status> {
        answer("GetWalkthrough", Box::pin(self.get(request)).await)
    }
}

impl Service {
    async fn scaffold(
        &self,
        request: Request<ScaffoldWalkthroughRequest>,
    ) -> Result<ScaffoldWalkthroughResponse, Status> {
        let caller = Caller::identify(&self.site, request.metadata()).await?;
        let asked = request.into_inner();
        let mut pull = caller.pull(&asked.repository, asked.pull_request).await?;
        let _turn = self.turns.acquire().await;
        let (files, unlisted_files) = pull.files().await?;
        let previous = if asked.fresh {
            None
        } else {
            self.previous(&caller, &pull).await?
        };
        let record = record(&caller, &pull).await?;
        let (repo, details) = (pull.repo, pull.details);
        let name = repo.name.to_string();
        let yaml = off_thread(&name, move || {
            let subject = Subject {
                repository: repo.name.as_str(),
                number: details.pull.number,
                title: &details.title,
                head: details.pull.head.sha.as_str(),
                files: &files,
                unlisted_files,
                record: &record,
            };
            write::scaffold(&subject, previous.as_ref())
        });
        Ok(ScaffoldWalkthroughResponse { yaml: yaml.await? })
    }

    /// That of the present head, or else the one that was applied last.
    async fn previous(
        &self,
        caller: &Caller,
        pull: &Pull<'_>,
    ) -> Result<Option<Walkthrough>, Failure> {
        let store = self.site.store();
        let Some(explained) = store.explained_pull(&pull.repo.id, pull.number()).await? else {
            return Ok(None);
        };
        let mut found = match store
            .walkthrough(&explained, Some(pull.head().as_str()))
            .await?
        {
            None => store.walkthrough(&explained, None).await?,
            found => found,
        };
        if let Some(found) = &mut found {
            mask_walkthrough(
                caller.visitor.masks(pull.repo.view),
                found,
                Some(caller.person.id),
            );
        }
        Ok(found)
    }

    async fn apply(
        &self,
        request: Request<Streaming<ApplyWalkthroughRequest>>,
    ) -> Result<ApplyWalkthroughResponse, Status> {
        let (metadata, _, mut parts) = request.into_parts();
        let caller = Caller::identify(&self.site, &metadata).await?;
        let Some(Part::Document(document)) = parts.message().await?.and_then(|it| it.part) else {
            return Err(Status::invalid_argument("the document must come first"));
        };
        let mut pull = caller
            .pull(&document.repository, document.pull_request)
            .await?;
        apply::authorize(&caller, &pull).await?;
        let _turn = self.turns.acquire().await;
        let is_dry_run = document.dry_run;
        let mut response = ApplyWalkthroughResponse::default();
        match apply::check(&caller, &mut pull, document, &mut parts).await? {
            Err(problems) => {
                let problems = problems.into_iter().map(|problem| Problem {
                    line: problem.line.try_into().unwrap_or(u32::MAX),
                    message: problem.message,
                });
                response.problems = problems.collect();
            }
            Ok(checked) if is_dry_run => {
                let (mut walkthrough, record) =
                    (checked.walkthrough, record(&caller, &pull).await?);
                mask_walkthrough(
                    caller.visitor.masks(pull.repo.view),
                    &mut walkthrough,
                    Some(caller.person.id),
                );
                let brief = off_thread(pull.repo.name.as_str(), move || {
                    write::brief(&Account::new(&walkthrough, &record))
                });
                response.report = Some(WalkthroughReport {
                    head_sha: pull.head().to_string(),
                    brief: brief.await?,
                    ..WalkthroughReport::default()
                });
            }
            Ok(checked) => {
                checked.store(&caller, &pull).await?;
                response.report = self.report(&caller, &pull, pull.head().as_str()).await?;
            }
        }
        Ok(response)
    }

    async fn get(
        &self,
        request: Request<GetWalkthroughRequest>,
    ) -> Result<GetWalkthroughResponse, Status> {
        let caller = Caller::identify(&self.site, request.metadata()).await?;
        let asked = request.into_inner();
        let pull = caller.pull(&asked.repository, asked.pull_request).await?;
        let _turn = self.turns.acquire().await;
        let (name, number) = (&pull.repo.name, pull.number());
        let message = match self.report(&caller, &pull, asked.revision.trim()).await {
            Ok(report @ Some(_)) => return Ok(GetWalkthroughResponse { report }),
            Ok(None) => format!(
                "{name}#{number} has no walkthrough: `runprint pr explain {number}` starts one"
            ),
            Err(Failure::NotFound) => format!(
                "{:.64} is not one revision of {name}#{number} with a walkthrough",
                asked.revision
            ),
            Err(other) => return Err(other.into()),
        };
        Err(Status::not_found(message))
    }

    async fn report(
        &self,
        caller: &Caller,
        pull: &Pull<'_>,
        revision: &str,
    ) -> Result<Option<WalkthroughReport>, Failure> {
        let loaded = load::load(&caller.visitor, &pull.repo, pull.number(), revision).await?;
        let Some(loaded) = loaded else {
            return Ok(None);
        };
        let head = pull.head().to_string();
        let (site, is_merged) = (self.site.clone(), pull.details.pull.merged_at.is_some());
        let written = off_thread(pull.repo.name.as_str(), move || {
            let account = Account::new(&loaded.walkthrough, &loaded.record);
            let mut status = loaded.status(&site, &account, &head);
            status.is_frozen |= is_merged;
            Some(WalkthroughReport {
                head_sha: loaded.walkthrough.head_sha.clone(),
                brief: write::brief(&account),
                text: write::text(&account, &status),
                yaml: write::document(&loaded.walkthrough),
                json: write::json(&account, &status),
                url: status.url.unwrap_or_default(),
            })
        });
        Ok(written.await?)
    }
}
