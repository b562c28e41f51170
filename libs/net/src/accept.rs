//! Accepts connections and shakes hands, so that no slow client holds up another.

use std::{collections::VecDeque, io, net::SocketAddr, time::Duration};

use metrics::counter;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpStream},
    task::{AbortHandle, JoinSet},
    time::{sleep, timeout},
};
use tokio_rustls::TlsAcceptor;
use tonic::transport::server::Connected;

use crate::tls::ServerTls;

const HANDSHAKE_DEADLINE: Duration = Duration::from_secs(10);
/// One more ends the oldest, so clients that never speak cannot keep the others out.
const HANDSHAKES_AT_ONCE: usize = 512;
/// As when the process has no file descriptor left.
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(100);

pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

pub type Connection = Box<dyn Stream>;

pub struct Acceptor {
    service: &'static str,
    socket: TcpListener,
    tls: Option<ServerTls>,
    handshakes: JoinSet<Option<Connection>>,
    by_age: VecDeque<AbortHandle>,
}

impl Acceptor {
    pub fn new(service: &'static str, socket: TcpListener, tls: Option<ServerTls>) -> Self {
        Self {
            service,
            socket,
            tls,
            handshakes: JoinSet::new(),
            by_age: VecDeque::new(),
        }
    }

    /// Safe to cancel.
    pub async fn next(&mut self) -> Connection {
        loop {
            let ready = tokio::select! {
                Some(shaken) = self.handshakes.join_next() => shaken.ok().flatten(),
                accepted = self.socket.accept() => match accepted {
                    Ok((stream, peer)) => self.greet(stream, peer),
                    Err(error) => {
                        tracing::warn!(service = self.service, %error, "cannot accept a connection");
                        sleep(PAUSE_AFTER_ERROR).await;
                        None
                    }
                },
            };
            if let Some(connection) = ready {
                return connection;
            }
        }
    }

    /// A connection with TLS comes later, out of `handshakes`.
    fn greet(&mut self, stream: TcpStream, peer: SocketAddr) -> Option<Connection> {
        stream.set_nodelay(true).ok()?;
        let service = self.service;
        let Some(tls) = &self.tls else {
            return Some(Box::new(stream));
        };
        let handshake = TlsAcceptor::from(tls.current()).accept(stream);
        self.by_age.retain(|handshake| !handshake.is_finished());
        if self.by_age.len() >= HANDSHAKES_AT_ONCE {
            self.by_age.pop_front()?.abort();
            count_failure(service, "overloaded");
        }
        self.by_age.push_back(self.handshakes.spawn(async move {
            match timeout(HANDSHAKE_DEADLINE, handshake).await {
                Ok(Ok(stream)) => return Some(Box::new(stream) as Connection),
                // A load balancer's check that the port is open.
                Ok(Err(error)) if error.kind() != io::ErrorKind::InvalidData => {}
                Ok(Err(error)) => {
                    tracing::debug!(service, %peer, %error, "a TLS handshake failed");
                    count_failure(service, "refused");
                }
                Err(_) => count_failure(service, "timeout"),
            }
            None
        }));
        None
    }
}

fn count_failure(service: &'static str, reason: &'static str) {
    counter!("runprint_tls_handshake_failures_total", "service" => service, "reason" => reason)
        .increment(1);
}

impl Connected for Connection {
    type ConnectInfo = ();

    fn connect_info(&self) {}
}
