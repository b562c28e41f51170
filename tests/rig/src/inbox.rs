//! The receiving end of a webhook, on loopback.

use std::sync::{Arc, Mutex, MutexGuard};

use axum::{
    Router,
    extract::State,
    http::{HeaderMap, StatusCode},
};
use serde_json::Value;
use tokio::runtime::Handle;

#[derive(Debug, Clone)]
pub struct Post {
    pub headers: HeaderMap,
    pub body: String,
}

impl Post {
    pub fn json(&self) -> Value {
        self.body.parse().expect("JSON")
    }
}

#[derive(Default)]
struct Received {
    taken: Vec<Post>,
    is_down: bool,
    refused: usize,
}

#[derive(Clone)]
pub struct Inbox {
    pub url: String,
    received: Arc<Mutex<Received>>,
}

impl Inbox {
    pub fn start(runtime: &Handle) -> Self {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").expect("bind");
        listener.set_nonblocking(true).expect("a socket");
        let inbox = Self {
            url: format!("http://{}/hook", listener.local_addr().expect("an address")),
            received: Arc::default(),
        };
        let routes = Router::new().fallback(receive).with_state(inbox.clone());
        runtime.spawn(async move {
            let listener = tokio::net::TcpListener::from_std(listener)?;
            axum::serve(listener, routes).await
        });
        inbox
    }

    /// While it is down it answers 503, and keeps nothing.
    pub fn set_down(&self, is_down: bool) {
        self.received().is_down = is_down;
    }

    pub fn posts(&self) -> Vec<Post> {
        self.received().taken.clone()
    }

    pub fn refused(&self) -> usize {
        self.received().refused
    }

    fn received(&self) -> MutexGuard<'_, Received> {
        self.received.lock().expect("the inbox")
    }
}

async fn receive(State(inbox): State<Inbox>, headers: HeaderMap, body: String) -> StatusCode {
    let mut received = inbox.received();
    if received.is_down {
        received.refused += 1;
        return StatusCode::SERVICE_UNAVAILABLE;
    }
    received.taken.push(Post { headers, body });
    StatusCode::OK
}
