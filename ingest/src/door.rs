//! What a request passes before it is decoded: its token first, so that a stranger's body is
//! never read, and then room for every byte.

use std::{
    convert::Infallible,
    sync::Arc,
    task::{Context, Poll},
};

use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use runprint_eventlog::EventLog;
use runprint_model::v1::ingest_service_server::{IngestServiceServer, SERVICE_NAME};
use runprint_store::tokens::Keyring;
use tonic::{
    Status,
    body::Body,
    codegen::{BoxFuture, Bytes, Service},
    server::NamedService,
    service::Routes,
};

use crate::{
    rate::{Limiter, Rates},
    refusal::refuse,
    room::{Room, Share},
    service::Ingest,
    token::Agents,
};

const MAX_REQUEST_BYTES: usize = 8 << 20;
/// Of all requests that are being read or wait for the log. One token gets at most half.
const MAX_PENDING_BYTES: usize = 128 << 20;
/// gRPC's flag and length, before each message.
const FRAME_HEADER_BYTES: usize = 5;

/// The `IngestService`. It passes the installation's rules on to agents, if `stored` has them.
pub fn routes(log: EventLog, agents: Agents, rates: Rates, stored: Option<Keyring>) -> Routes {
    let limiter = Limiter::new(rates).into();
    let service = IngestServiceServer::new(Ingest {
        log,
        limiter,
        stored,
    });
    Routes::new(Door {
        agents: Arc::new(agents),
        room: Room::new(MAX_PENDING_BYTES),
        service: service.max_decoding_message_size(MAX_REQUEST_BYTES),
    })
}

#[derive(Clone)]
struct Door {
    agents: Arc<Agents>,
    room: Arc<Room>,
    service: IngestServiceServer<Ingest>,
}

impl Door {
    async fn enter(mut self, request: Request<Body>) -> Result<Response<Body>, Status> {
        let (mut head, body) = request.into_parts();
        let holder = self.agents.admit(&head.headers).await?;
        let mut share = self.room.share(holder.name());
        let body = read(body, &mut share).await?;
        head.extensions.insert(holder);
        let request = Request::from_parts(head, Full::new(body));
        let Ok(response) = self.service.call(request).await;
        Ok(response)
    }
}

async fn read(mut body: Body, share: &mut Share) -> Result<Bytes, Status> {
    let mut whole = Vec::new();
    while let Some(frame) = body.frame().await {
        let data = frame?.into_data().unwrap_or_default();
        if whole.len() + data.len() > MAX_REQUEST_BYTES + FRAME_HEADER_BYTES {
            let message = format!("a request holds at most {MAX_REQUEST_BYTES} bytes");
            return Err(refuse("too_large", Status::out_of_range(message)));
        }
        if !share.grow(data.len()) {
            let message = "too much of this token's is waiting for the event log; try again";
            return Err(refuse("overloaded", Status::unavailable(message)));
        }
        whole.extend_from_slice(&data);
    }
    Ok(whole.into())
}

impl Service<Request<Body>> for Door {
    type Response = Response<Body>;
    type Error = Infallible;
    type Future = BoxFuture<Self::Response, Infallible>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<Body>) -> Self::Future {
        let entered = self.clone().enter(request);
        Box::pin(async move { Ok(entered.await.unwrap_or_else(Status::into_http)) })
    }
}

impl NamedService for Door {
    const NAME: &'static str = SERVICE_NAME;
}
