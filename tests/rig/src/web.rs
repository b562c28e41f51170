//! HTTP on port 80 and HTTPS on 443 at every address of the rig, for any host name.

use std::{
    collections::HashMap,
    net::{Ipv6Addr, SocketAddr},
    sync::{Arc, Mutex},
};

use axum::{
    Router,
    body::Bytes,
    extract::State,
    http::{HeaderMap, StatusCode, Uri, header},
    response::{IntoResponse, Response},
    serve::Listener,
};
use rcgen::{CertificateParams, KeyPair};
use rustls::{
    ServerConfig,
    crypto::ring,
    pki_types::PrivatePkcs8KeyDer,
    server::{ClientHello, ResolvesServerCert},
    sign::CertifiedKey,
};
use tokio::{
    net::{TcpListener, TcpStream, UdpSocket},
    runtime::Runtime,
};
use tokio_rustls::{TlsAcceptor, server::TlsStream};

use crate::{dns::Dns, pki::Authority};

/// Takes datagrams at every address, so that a sender meets no error.
pub const UDP_PORT: u16 = 9000;

#[derive(Clone)]
pub struct Web(Arc<Site>);

struct Site {
    files: Mutex<HashMap<String, (&'static str, Bytes)>>,
    requests: Mutex<Vec<String>>,
    authority: Authority,
    dns: Dns,
    _datagram_sink: UdpSocket,
}

impl Web {
    pub(crate) fn start(runtime: &Runtime, dns: Dns) -> Self {
        let site = Arc::new(Site {
            files: Mutex::default(),
            requests: Mutex::default(),
            authority: Authority::new("Runprint test rig"),
            dns,
            _datagram_sink: runtime
                .block_on(UdpSocket::bind((Ipv6Addr::UNSPECIFIED, UDP_PORT)))
                .expect("bind"),
        });
        #[expect(
            deprecated,
            reason = "ring lacks post-quantum key exchange, which a rig does not need"
        )]
        let config = ServerConfig::builder_with_provider(ring::default_provider().into())
            .with_safe_default_protocol_versions()
            .expect("TLS versions")
            .with_no_client_auth()
            .with_cert_resolver(Arc::new(Web(site.clone())));
        let bind = |port| {
            runtime
                .block_on(TcpListener::bind((Ipv6Addr::UNSPECIFIED, port)))
                .expect("bind")
        };
        let router = Router::new().fallback(respond).with_state(site.clone());
        runtime.spawn(axum::serve(bind(80), router.clone()).into_future());
        let tls = TlsListener {
            tcp: bind(443),
            acceptor: Arc::new(config).into(),
        };
        runtime.spawn(axum::serve(tls, router).into_future());
        Self(site)
    }

    pub(crate) fn authority_pem(&self) -> String {
        self.0.authority.pem()
    }

    /// `/` says "ok", `/dns-query` is DNS over HTTPS, and the rest is what was put here.
    pub fn put(&self, path: &str, content_type: &'static str, content: impl Into<Bytes>) {
        self.0
            .files
            .lock()
            .expect("the files")
            .insert(path.to_owned(), (content_type, content.into()));
    }

    pub fn get(&self, path: &str) -> Option<Bytes> {
        self.0
            .files
            .lock()
            .expect("the files")
            .get(path)
            .map(|(_, content)| content.clone())
    }

    /// Each as `host/path`.
    pub fn requests(&self) -> Vec<String> {
        self.0.requests.lock().expect("the requests").clone()
    }
}

async fn respond(
    State(site): State<Arc<Site>>,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let host = headers
        .get(header::HOST)
        .and_then(|host| host.to_str().ok())
        .unwrap_or_default();
    site.requests
        .lock()
        .expect("the requests")
        .push(format!("{host}{}", uri.path()));
    let found = match uri.path() {
        "/" => Some(("text/plain", Bytes::from("ok\n"))),
        "/dns-query" => site
            .dns
            .answer(&body, false)
            .map(|answer| ("application/dns-message", answer.into())),
        path => site
            .files
            .lock()
            .expect("the files")
            .get(&path.replace("%2f", "/").replace("%2F", "/"))
            .cloned(),
    };
    match found {
        Some((content_type, content)) => {
            ([(header::CONTENT_TYPE, content_type)], content).into_response()
        }
        None => StatusCode::NOT_FOUND.into_response(),
    }
}

impl std::fmt::Debug for Web {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Web")
    }
}

impl ResolvesServerCert for Web {
    fn resolve(&self, hello: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        let key = KeyPair::generate().ok()?;
        let mut params =
            CertificateParams::new([hello.server_name().unwrap_or("unnamed.test").to_owned()])
                .ok()?;
        params.use_authority_key_identifier_extension = true;
        let certificate = params.signed_by(&key, &self.0.authority.0).ok()?;
        let key =
            ring::sign::any_supported_type(&PrivatePkcs8KeyDer::from(key.serialize_der()).into())
                .ok()?;
        Some(Arc::new(CertifiedKey::new(vec![certificate.into()], key)))
    }
}

struct TlsListener {
    tcp: TcpListener,
    acceptor: TlsAcceptor,
}

impl Listener for TlsListener {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, Self::Addr) {
        loop {
            let (stream, client) = Listener::accept(&mut self.tcp).await;
            if let Ok(stream) = self.acceptor.accept(stream).await {
                return (stream, client);
            }
        }
    }

    fn local_addr(&self) -> std::io::Result<Self::Addr> {
        self.tcp.local_addr()
    }
}
