//! Runs a process's services until a signal comes or one of them fails.

use std::{process::ExitCode, time::Duration};

use anyhow::{Context, anyhow};
use axum::Router;
use futures::future::BoxFuture;
use runprint_net::Listener;
use runprint_telemetry::Health;
use tokio::{
    signal::unix::{SignalKind, signal},
    task::JoinSet,
    time::timeout,
};
use tokio_util::sync::CancellationToken;
use tonic::service::Routes;

/// Under the 30 s that Kubernetes allows. Nothing is lost past it, only done again.
const SHUTDOWN_DEADLINE: Duration = Duration::from_secs(20);
/// For Kafka's consumers to leave their group, so that others need not wait for a timeout.
const LEAVE_DEADLINE: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct Supervisor {
    shutdown: CancellationToken,
    services: JoinSet<anyhow::Result<()>>,
    health: Health,
    closings: Vec<BoxFuture<'static, anyhow::Result<()>>>,
}

/// An error while starting is returned. A service that fails later is logged, and gives exit code 1.
pub fn run(
    start: impl AsyncFnOnce(&mut Supervisor) -> anyhow::Result<()>,
) -> anyhow::Result<ExitCode> {
    let runtime = tokio::runtime::Runtime::new()?;
    let outcome = runtime.block_on(async {
        let mut supervisor = Supervisor::default();
        let shutdown = supervisor.shutdown.clone();
        for kind in [SignalKind::terminate(), SignalKind::interrupt()] {
            let (mut signal, shutdown) = (signal(kind)?, shutdown.clone());
            tokio::spawn(async move {
                signal.recv().await;
                shutdown.cancel();
            });
        }
        if let Some(started) = shutdown.run_until_cancelled(start(&mut supervisor)).await {
            started?;
            supervisor.health.set_started();
            tracing::info!(version = env!("CARGO_PKG_VERSION"), "ready");
        }
        Ok(supervisor.supervise().await)
    });
    runtime.shutdown_timeout(LEAVE_DEADLINE);
    outcome
}

impl Supervisor {
    /// The service must end soon after its token is cancelled, and not before.
    pub fn spawn<F, E>(&mut self, name: &'static str, service: impl FnOnce(CancellationToken) -> F)
    where
        F: Future<Output = Result<(), E>> + Send + 'static,
        E: Into<anyhow::Error>,
    {
        let (service, shutdown) = (service(self.shutdown.clone()), self.shutdown.clone());
        self.services.spawn(async move {
            service.await.map_err(Into::into).context(name)?;
            anyhow::ensure!(shutdown.is_cancelled(), "{name} ended by itself");
            Ok(())
        });
    }

    pub async fn serve_grpc(
        &mut self,
        name: &'static str,
        listener: Listener,
        routes: Routes,
    ) -> anyhow::Result<()> {
        let bound = listener.bind(name).await?;
        self.spawn(name, |shutdown| bound.serve_grpc(routes, shutdown));
        Ok(())
    }

    pub async fn serve_http(
        &mut self,
        name: &'static str,
        listener: Listener,
        router: Router,
    ) -> anyhow::Result<()> {
        let bound = listener.bind(name).await?;
        self.spawn(name, |shutdown| async move {
            bound.serve_http(router, shutdown).await;
            anyhow::Ok(())
        });
        Ok(())
    }

    /// It runs once every service has stopped.
    pub fn close_at_end(
        &mut self,
        close: impl Future<Output = anyhow::Result<()>> + Send + 'static,
    ) {
        self.closings.push(Box::pin(close));
    }

    pub fn shutdown(&self) -> CancellationToken {
        self.shutdown.clone()
    }

    pub fn health(&self) -> Health {
        self.health.clone()
    }

    async fn supervise(mut self) -> ExitCode {
        let first = self
            .shutdown
            .run_until_cancelled(self.services.join_next())
            .await;
        let mut outcomes = Vec::from_iter(first.flatten());
        tracing::info!("shutting down");
        self.shutdown.cancel();
        let rest = async {
            while let Some(outcome) = self.services.join_next().await {
                outcomes.push(outcome);
            }
            for close in self.closings {
                outcomes.push(Ok(close.await));
            }
        };
        if timeout(SHUTDOWN_DEADLINE, rest).await.is_err() {
            outcomes.push(Ok(Err(anyhow!("not every service stopped in time"))));
        }
        let mut code = ExitCode::SUCCESS;
        for outcome in outcomes {
            if let Err(error) = outcome.unwrap_or_else(|panic| Err(panic.into())) {
                tracing::error!("{error:#}");
                code = ExitCode::FAILURE;
            }
        }
        code
    }
}
