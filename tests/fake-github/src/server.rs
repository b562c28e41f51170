//! The fake on a socket, in a thread of its own so that any kind of test can use it.

use std::{
    net::{SocketAddr, TcpListener, ToSocketAddrs},
    thread::{self, JoinHandle},
    time::Duration,
};

use axum::{
    Router,
    body::{Body, Bytes},
    http::{Request, request::Parts},
};
use tokio::sync::oneshot;

use crate::FakeGitHub;

/// Serves until it is dropped.
pub struct Server {
    address: SocketAddr,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Server {
    pub fn address(&self) -> SocketAddr {
        self.address
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}

impl FakeGitHub {
    /// Serves plain HTTP in the caller's network namespace. Port 0 picks a free one.
    #[must_use]
    pub fn listen(&self, address: impl ToSocketAddrs) -> Server {
        let listener = TcpListener::bind(address).expect("bind the fake GitHub");
        listener.set_nonblocking(true).expect("set non-blocking");
        let address = listener.local_addr().expect("a bound address");
        self.set_url(&format!("http://{address}"));
        let (stop, stopped) = oneshot::channel();
        let github = self.clone();
        let thread = thread::spawn(move || {
            let mut builder = tokio::runtime::Builder::new_current_thread();
            let runtime = builder.enable_all().build().expect("start a runtime");
            runtime.block_on(async {
                tokio::select! {
                    () = github.clone().answer(listener) => {}
                    () = github.deliver() => {}
                    _ = stopped => {}
                }
            });
        });
        let running = Some((stop, thread));
        Server { address, running }
    }

    async fn answer(self, listener: TcpListener) {
        let listener = tokio::net::TcpListener::from_std(listener).expect("register the socket");
        let router = Router::new().fallback(move |parts: Parts, body: Bytes| async move {
            let response = self.handle(&Request::from_parts(parts, body));
            response.map(Body::from)
        });
        axum::serve(listener, router).await.expect("serve");
    }

    async fn deliver(&self) {
        let builder = reqwest::Client::builder().tls_built_in_root_certs(false);
        let builder = builder.no_proxy().timeout(Duration::from_secs(10));
        let client = builder.build().expect("an HTTP client");
        loop {
            tokio::time::sleep(Duration::from_millis(10)).await;
            let Some(url) = self.state().outbox.url.clone() else {
                continue;
            };
            for delivery in self.take_deliveries() {
                let request = delivery.request(&url).try_into().expect("a valid URL");
                // GitHub does not retry a delivery that fails.
                let _ = client.execute(request).await;
            }
        }
    }
}
