//! Serves gRPC or HTTP on a bound listener, within limits, until it is told to stop.

use std::{collections::VecDeque, convert::Infallible, pin::pin, time::Duration};

use axum::Router;
use futures::stream;
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::{
    task::{AbortHandle, JoinSet},
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;
use tonic::{service::Routes, transport::Server};

use crate::accept::{Acceptor, Connection};

/// For requests that are under way at a shutdown.
const GRACE: Duration = Duration::from_secs(10);
const GRPC_REQUEST_DEADLINE: Duration = Duration::from_secs(30);
const GRPC_KEEPALIVE_INTERVAL: Duration = Duration::from_mins(1);
const STREAMS_PER_CONNECTION: u32 = 32;
/// For a request's head, and so also for an idle connection. Above the 60 s for which load
/// balancers keep one, or they would now and then send a request into a closing connection.
const HTTP_HEAD_DEADLINE: Duration = Duration::from_secs(75);
const HTTP_BUFFER_BYTES: usize = 64 << 10;
/// One more ends the oldest.
const HTTP_CONNECTIONS: usize = 512;

pub struct Bound(pub(crate) Acceptor, pub(crate) u16);

impl Bound {
    pub fn port(&self) -> u16 {
        self.1
    }

    pub async fn serve_grpc(
        self,
        routes: Routes,
        shutdown: CancellationToken,
    ) -> anyhow::Result<()> {
        let incoming = stream::unfold(self.0, async |mut acceptor| {
            Some((Ok::<_, Infallible>(acceptor.next().await), acceptor))
        });
        let server = Server::builder()
            .timeout(GRPC_REQUEST_DEADLINE)
            .max_concurrent_streams(STREAMS_PER_CONNECTION)
            .http2_keepalive_interval(Some(GRPC_KEEPALIVE_INTERVAL))
            .add_routes(routes)
            .serve_with_incoming_shutdown(incoming, shutdown.cancelled());
        let grace_is_over = async {
            shutdown.cancelled().await;
            sleep(GRACE).await;
        };
        tokio::select! {
            outcome = server => Ok(outcome?),
            () = grace_is_over => Ok(()),
        }
    }

    pub async fn serve_http(mut self, router: Router, shutdown: CancellationToken) {
        let (mut connections, mut by_age) = (JoinSet::new(), VecDeque::<AbortHandle>::new());
        while let Some(connection) = shutdown.run_until_cancelled(self.0.next()).await {
            while connections.try_join_next().is_some() {}
            by_age.retain(|connection| !connection.is_finished());
            if by_age.len() >= HTTP_CONNECTIONS {
                by_age.drain(..1).for_each(|oldest| oldest.abort());
            }
            let serve = converse(connection, router.clone(), shutdown.clone());
            by_age.push_back(connections.spawn(serve));
        }
        drop(self);
        let finished = async { while connections.join_next().await.is_some() {} };
        if timeout(GRACE, finished).await.is_err() {
            tracing::warn!("some HTTP requests were cut off");
        }
    }
}

async fn converse(connection: Connection, router: Router, shutdown: CancellationToken) {
    let mut conversation = pin!(
        http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(HTTP_HEAD_DEADLINE)
            .max_buf_size(HTTP_BUFFER_BYTES)
            .serve_connection(TokioIo::new(connection), TowerToHyperService::new(router))
    );
    let outcome = tokio::select! {
        outcome = conversation.as_mut() => outcome,
        () = shutdown.cancelled() => {
            conversation.as_mut().graceful_shutdown();
            conversation.await
        }
    };
    if let Err(error) = outcome {
        tracing::debug!(%error, "an HTTP connection ended badly");
    }
}
