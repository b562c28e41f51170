//! gRPC's standard health service, which says what `/readyz` says. It needs no token.

use std::time::Duration;

use futures::{
    StreamExt,
    stream::{self, BoxStream},
};
use tokio_util::sync::CancellationToken;
use tonic::{Request, Response, Status, service::Routes};
use tonic_health::pb::{
    HealthCheckRequest, HealthCheckResponse,
    health_check_response::ServingStatus,
    health_server::{Health, HealthServer},
};

use super::Supervisor;

const POLL: Duration = Duration::from_millis(250);

#[derive(Clone)]
struct Service {
    name: &'static str,
    process: runprint_telemetry::Health,
    shutdown: CancellationToken,
}

impl Supervisor {
    /// It answers for the service with this full name, and for the empty name.
    pub fn with_health(&self, routes: Routes, name: &'static str) -> Routes {
        routes.add_service(HealthServer::new(Service {
            name,
            process: self.health(),
            shutdown: self.shutdown(),
        }))
    }
}

impl Service {
    fn status(&self, asked: &str) -> ServingStatus {
        if !asked.is_empty() && asked != self.name {
            ServingStatus::ServiceUnknown
        } else if self.process.is_ready() && !self.shutdown.is_cancelled() {
            ServingStatus::Serving
        } else {
            ServingStatus::NotServing
        }
    }

    /// `None` once the process is stopping and that has been said.
    async fn change(&self, asked: &str, last: ServingStatus) -> Option<ServingStatus> {
        loop {
            let (is_stopping, status) = (self.shutdown.is_cancelled(), self.status(asked));
            if status != last {
                return Some(status);
            }
            if is_stopping {
                return None;
            }
            tokio::time::sleep(POLL).await;
        }
    }
}

fn response(status: ServingStatus) -> HealthCheckResponse {
    let status = status.into();
    HealthCheckResponse { status }
}

#[tonic::async_trait]
impl Health for Service {
    async fn check(
        &self,
        request: Request<HealthCheckRequest>,
    ) -> Result<Response<HealthCheckResponse>, Status> {
        match self.status(&request.get_ref().service) {
            ServingStatus::ServiceUnknown => Err(Status::not_found("there is no such service")),
            status => Ok(Response::new(response(status))),
        }
    }

    type WatchStream = BoxStream<'static, Result<HealthCheckResponse, Status>>;

    async fn watch(
        &self,
        request: Request<HealthCheckRequest>,
    ) -> Result<Response<Self::WatchStream>, Status> {
        let start = (
            self.clone(),
            request.into_inner().service,
            ServingStatus::Unknown,
        );
        let changes = stream::unfold(start, |(service, asked, last)| async move {
            let status = service.change(&asked, last).await?;
            Some((Ok(response(status)), (service, asked, status)))
        });
        Ok(Response::new(changes.boxed()))
    }
}
