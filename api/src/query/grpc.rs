//! [`Query`] over gRPC: tokens, deadlines, metrics and reflection.

use std::time::Duration;

use futures::{
    StreamExt,
    stream::{self, BoxStream},
};
use metrics::{counter, histogram};
use runprint_model::{
    DESCRIPTORS,
    v1::{
        CompareCommitsRequest, CompareCommitsResponse, CompareProfilesRequest,
        CompareProfilesResponse, GetAlertRequest, GetAlertResponse, GetProfileRequest,
        GetProfileResponse, GetReviewRequest, GetReviewResponse, ListAlertsRequest,
        ListAlertsResponse, ListProfilesRequest, ListProfilesResponse, SearchRequest,
        SearchResponse, WatchProfilesRequest, WatchProfilesResponse,
        query_service_server::{QueryService, QueryServiceServer, SERVICE_NAME},
    },
};
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;
use tonic::{Code, Request, Response, Status, service::Routes};
use tonic_reflection::server::Builder;

use super::Query;
use crate::access::{Reader, Readers};

/// Under the listener's own, which would answer CANCELLED.
const LONGEST_CALL: Duration = Duration::from_secs(25);
/// The listener enforces a caller's deadline too, and must not come first.
const HEAD_START: Duration = Duration::from_millis(5);
const MAX_REQUEST_BYTES: usize = 256 << 10;

/// Watches end when `shutdown` is cancelled. Reflection needs no token.
pub fn routes(query: Query, readers: Readers, shutdown: CancellationToken) -> Routes {
    let service = QueryServiceServer::new(Service {
        query,
        readers,
        shutdown,
    });
    let reflection = || {
        Builder::configure()
            .register_encoded_file_descriptor_set(DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
            .with_service_name(SERVICE_NAME)
            .with_service_name(runprint_model::v1::walkthrough_service_server::SERVICE_NAME)
            .with_service_name(tonic_health::pb::health_server::SERVICE_NAME)
    };
    let compiled = "the descriptors come from the compiler";
    Routes::new(service.max_decoding_message_size(MAX_REQUEST_BYTES))
        .add_service(reflection().build_v1().expect(compiled))
        .add_service(reflection().build_v1alpha().expect(compiled))
}

struct Service {
    query: Query,
    readers: Readers,
    shutdown: CancellationToken,
}

/// The caller's, from the `grpc-timeout` header.
fn deadline<T>(request: &Request<T>) -> Option<Instant> {
    let text = request.metadata().get("grpc-timeout")?.to_str().ok()?;
    let (count, unit) = text.split_at_checked(text.len().checked_sub(1)?)?;
    let unit = match unit {
        "H" => Duration::from_hours(1),
        "M" => Duration::from_mins(1),
        "S" => Duration::from_secs(1),
        "m" => Duration::from_millis(1),
        "u" => Duration::from_micros(1),
        "n" => Duration::from_nanos(1),
        _ => return None,
    };
    let time = unit.checked_mul(count.parse().ok()?)?;
    Instant::now().checked_add(time.saturating_sub(HEAD_START))
}

async fn until<T>(
    deadline: Option<Instant>,
    work: impl Future<Output = Result<T, Status>>,
) -> Result<T, Status> {
    let late = || Err(Status::deadline_exceeded("the deadline has passed"));
    match deadline {
        Some(deadline) if deadline <= Instant::now() => late(),
        Some(deadline) => timeout_at(deadline, work).await.unwrap_or_else(|_| late()),
        None => work.await,
    }
}

impl Service {
    async fn answer<Q, A, F: Future<Output = Result<A, Status>>>(
        &self,
        method: &'static str,
        request: Request<Q>,
        work: impl FnOnce(Reader, Q) -> F,
    ) -> Result<Response<A>, Status> {
        let started = Instant::now();
        let deadlines = deadline(&request)
            .into_iter()
            .chain([started + LONGEST_CALL]);
        let (metadata, _, asked) = request.into_parts();
        let answer = until(deadlines.min(), async {
            let reader = self.readers.authenticate(metadata.as_ref()).await?;
            Box::pin(work(reader, asked)).await
        });
        let answer = answer.await;
        let code = answer.as_ref().map_or_else(Status::code, |_| Code::Ok);
        counter!("runprint_api_requests_total", "method" => method, "code" => format!("{code:?}"))
            .increment(1);
        histogram!("runprint_api_request_seconds", "method" => method).record(started.elapsed());
        answer.map(Response::new)
    }
}

#[tonic::async_trait]
impl QueryService for Service {
    async fn get_profile(
        &self,
        request: Request<GetProfileRequest>,
    ) -> Result<Response<GetProfileResponse>, Status> {
        let work = |reader, asked| async move { self.query.get_profile(&reader, asked).await };
        self.answer("GetProfile", request, work).await
    }

    async fn list_profiles(
        &self,
        request: Request<ListProfilesRequest>,
    ) -> Result<Response<ListProfilesResponse>, Status> {
        let work = |reader, asked| async move { self.query.list_profiles(&reader, asked).await };
        self.answer("ListProfiles", request, work).await
    }

    async fn compare_profiles(
        &self,
        request: Request<CompareProfilesRequest>,
    ) -> Result<Response<CompareProfilesResponse>, Status> {
        let work = |reader, asked| async move { self.query.compare_profiles(&reader, asked).await };
        self.answer("CompareProfiles", request, work).await
    }

    async fn compare_commits(
        &self,
        request: Request<CompareCommitsRequest>,
    ) -> Result<Response<CompareCommitsResponse>, Status> {
        let work = |reader, asked| async move { self.query.compare_commits(&reader, asked).await };
        self.answer("CompareCommits", request, work).await
    }

    async fn get_review(
        &self,
        request: Request<GetReviewRequest>,
    ) -> Result<Response<GetReviewResponse>, Status> {
        let work = |reader, asked| async move { self.query.get_review(&reader, asked).await };
        self.answer("GetReview", request, work).await
    }

    async fn search(
        &self,
        request: Request<SearchRequest>,
    ) -> Result<Response<SearchResponse>, Status> {
        let work = |reader, asked| async move { self.query.search(&reader, asked).await };
        self.answer("Search", request, work).await
    }

    async fn list_alerts(
        &self,
        request: Request<ListAlertsRequest>,
    ) -> Result<Response<ListAlertsResponse>, Status> {
        let work = |reader, asked| async move { self.query.list_alerts(&reader, asked).await };
        self.answer("ListAlerts", request, work).await
    }

    async fn get_alert(
        &self,
        request: Request<GetAlertRequest>,
    ) -> Result<Response<GetAlertResponse>, Status> {
        let work = |reader, asked| async move { self.query.get_alert(&reader, asked).await };
        self.answer("GetAlert", request, work).await
    }

    type WatchProfilesStream = BoxStream<'static, Result<WatchProfilesResponse, Status>>;

    async fn watch_profiles(
        &self,
        request: Request<WatchProfilesRequest>,
    ) -> Result<Response<Self::WatchProfilesStream>, Status> {
        let (deadline, shutdown) = (deadline(&request), self.shutdown.clone());
        let work = |reader, asked| async move {
            let watch = self.query.watch(&self.readers, &reader, asked).await?;
            let responses = stream::try_unfold(watch, move |mut watch| {
                let shutdown = shutdown.clone();
                async move {
                    let next =
                        shutdown.run_until_cancelled(until(deadline, Box::pin(watch.next())));
                    let stopping = || Status::unavailable("the server is stopping");
                    let response = next.await.ok_or_else(stopping)??;
                    Ok(Some((response, watch)))
                }
            });
            Ok(responses.boxed())
        };
        self.answer("WatchProfiles", request, work).await
    }
}
