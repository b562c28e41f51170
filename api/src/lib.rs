//! What people and tools read from: the Query gRPC service.

pub mod access;

use metrics::counter;
use runprint_model::{
    ProfileId,
    v1::{
        GetProfileRequest, GetProfileResponse, Profile,
        query_service_server::{QueryService, QueryServiceServer},
    },
};
use runprint_store::{Store, StoreError};
use tonic::{Request, Response, Status, service::Routes};

/// The `QueryService`.
pub fn routes(store: Store) -> Routes {
    Routes::new(QueryServiceServer::new(Query { store }))
}

struct Query {
    store: Store,
}

impl Query {
    async fn profile(&self, id: &str) -> Result<Profile, Status> {
        let id = id.parse::<ProfileId>();
        let id = id.map_err(|error| Status::invalid_argument(error.to_string()))?;
        let profile = self
            .store
            .profile(id)
            .await
            .map_err(|error| failure(&error))?;
        profile.ok_or_else(|| Status::not_found(format!("there is no profile {id}")))
    }
}

#[tonic::async_trait]
impl QueryService for Query {
    async fn get_profile(
        &self,
        request: Request<GetProfileRequest>,
    ) -> Result<Response<GetProfileResponse>, Status> {
        let found = self.profile(&request.get_ref().id).await;
        let code = found
            .as_ref()
            .map_or_else(Status::code, |_| tonic::Code::Ok);
        counter!("runprint_api_requests_total", "method" => "GetProfile", "code" => format!("{code:?}"))
            .increment(1);
        Ok(Response::new(GetProfileResponse {
            profile: Some(found?),
        }))
    }
}

/// The cause goes to the log, not to the caller.
fn failure(error: &StoreError) -> Status {
    tracing::error!(%error, "cannot read from the store");
    match error {
        StoreError::Database(_) => Status::unavailable("the database is unavailable"),
        _ => Status::internal("the stored profile cannot be read"),
    }
}
