//! Channels to a gRPC service, through a proxy and with a private authority where need be.

use std::{error::Error, path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, bail, ensure};
use futures::FutureExt;
use http::Uri;
use hyper_util::{
    client::{
        legacy::connect::{HttpConnector, proxy::Tunnel},
        proxy::matcher::Intercept,
    },
    rt::TokioIo,
};
use rustls::{ClientConfig, pki_types::ServerName};
use tokio_rustls::TlsConnector;
use tonic::{
    Request, Status,
    metadata::{Ascii, MetadataValue},
    service::Interceptor,
    transport::{Channel, Endpoint},
};
use tower::{ServiceExt, service_fn};

use crate::{
    accept::Stream,
    proxy::{self, is_loopback},
    reload::Reloaded,
    tls::{self, Identity},
};

const CONNECT_DEADLINE: Duration = Duration::from_secs(10);
/// While a call is under way, so that a watch notices a network that has gone silent.
const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(30);

#[derive(Clone, Default, clap::Args)]
pub struct ClientArgs {
    /// A PEM certificate authority to trust, beside the system's
    #[arg(long, value_name = "FILE")]
    pub ca_file: Option<PathBuf>,
    /// A PEM certificate, for a service that asks its clients for one
    #[arg(long, value_name = "FILE")]
    pub client_cert_file: Option<PathBuf>,
    /// The PEM private key of --client-cert-file
    #[arg(long, value_name = "FILE")]
    pub client_key_file: Option<PathBuf>,
    // Text, since clap's errors would quote a password.
    #[arg(long, value_name = "URL")]
    #[arg(help = "An HTTP proxy, with USER:PASSWORD@ if it needs one [default: $HTTPS_PROXY]")]
    pub proxy: Option<String>,
}

impl std::fmt::Debug for ClientArgs {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ClientArgs").finish_non_exhaustive()
    }
}

type ClientTls = Reloaded<Arc<ClientConfig>>;

impl ClientArgs {
    /// It connects when it is first used, and again after a fault. Call it inside a runtime.
    pub fn channel(&self, url: &Uri, allow_plaintext: bool) -> anyhow::Result<Channel> {
        let authority = url.authority().map_or("", |authority| authority.as_str());
        ensure!(
            !authority.contains('@'),
            "a service's URL takes no user or password: use a token"
        );
        let (certificate, key) = (&self.client_cert_file, &self.client_key_file);
        let identity = Identity::from_flags("client", certificate.as_ref(), key.as_ref())?;
        let tls = match url.scheme_str() {
            Some("https") => Some(self.tls(identity, tls::HTTP_2)?),
            Some("http") if allow_plaintext || url.host().is_some_and(is_loopback) => None,
            Some("http") => {
                bail!("{url} is plaintext to another host: use https, or set --allow-plaintext")
            }
            _ => bail!("{url} must start with https:// or http://"),
        };
        let proxy = match proxy::choose(self.proxy.as_deref(), url)? {
            Some(proxy) if proxy.uri().scheme_str() == Some("https") => {
                Some((proxy, Some(Arc::new(self.tls(None, tls::HTTP_1)?))))
            }
            proxy => proxy.map(|proxy| (proxy, None)),
        };
        let route = Arc::new(Route {
            url: url.clone(),
            tls,
            proxy,
        });
        // With https here, tonic would insist on TLS of its own, which cannot reload.
        let endpoint = Endpoint::from_shared(format!("http://{authority}"))?
            .origin(url.clone())
            .connect_timeout(CONNECT_DEADLINE)
            .http2_keep_alive_interval(KEEPALIVE_INTERVAL);
        let connect = service_fn(move |_: Uri| Arc::clone(&route).connect());
        Ok(endpoint.connect_with_connector_lazy(connect))
    }

    fn tls(
        &self,
        identity: Option<Identity>,
        protocol: &'static [u8],
    ) -> anyhow::Result<ClientTls> {
        let authority = self.ca_file.clone();
        let files = identity.iter().flat_map(Identity::files);
        Reloaded::new(files.chain(authority.clone()).collect(), move || {
            tls::client(authority.as_deref(), identity.as_ref(), protocol)
        })
    }
}

type Io = TokioIo<Box<dyn Stream>>;

struct Route {
    url: Uri,
    tls: Option<ClientTls>,
    proxy: Option<(Intercept, Option<Arc<ClientTls>>)>,
}

impl Route {
    async fn connect(self: Arc<Self>) -> anyhow::Result<Io> {
        let stream = match self.proxy.clone() {
            None => dial(self.url.clone()).await?,
            Some((proxy, tls)) => {
                let to_proxy = service_fn(move |url: Uri| {
                    let tls = tls.clone();
                    async move { secure(dial(url.clone()).await?, &url, tls.as_deref()).await }
                        .boxed()
                });
                let mut tunnel = Tunnel::new(proxy.uri().clone(), to_proxy);
                if let Some(credentials) = proxy.basic_auth() {
                    tunnel = tunnel.with_auth(credentials.clone());
                }
                let opened = tunnel.oneshot(self.url.clone()).boxed().await;
                opened.with_context(|| {
                    let proxy = proxy.uri();
                    format!("the proxy {proxy} gave no tunnel (is its password right, and may it CONNECT to that port?)")
                })?
            }
        };
        secure(stream, &self.url, self.tls.as_ref()).await
    }
}

async fn dial(url: Uri) -> anyhow::Result<Io> {
    let mut connector = HttpConnector::new();
    connector.enforce_http(false);
    connector.set_nodelay(true);
    // It is shared out among the host's addresses, so one that is dead leaves time for the next.
    connector.set_connect_timeout(Some(CONNECT_DEADLINE));
    let stream = connector.oneshot(url).await?.into_inner();
    Ok(TokioIo::new(Box::new(stream)))
}

async fn secure(stream: Io, url: &Uri, tls: Option<&ClientTls>) -> anyhow::Result<Io> {
    let Some(tls) = tls else {
        return Ok(stream);
    };
    let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
    let name = ServerName::try_from(host.to_owned())?;
    let handshake = TlsConnector::from(tls.current()).connect(name, stream.into_inner());
    let stream = handshake.await.context("TLS")?;
    Ok(TokioIo::new(Box::new(stream)))
}

/// Sends a token with every call.
#[derive(Clone)]
pub struct Bearer(Option<MetadataValue<Ascii>>);

impl Bearer {
    pub fn new(token: Option<&str>) -> anyhow::Result<Self> {
        let Some(token) = token else {
            return Ok(Self(None));
        };
        ensure!(
            token.bytes().all(|byte| byte.is_ascii_graphic()),
            "a token is one line of printable ASCII, without spaces"
        );
        let mut value: MetadataValue<Ascii> = format!("Bearer {token}").parse()?;
        value.set_sensitive(true);
        Ok(Self(Some(value)))
    }
}

impl Interceptor for Bearer {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        if let Some(value) = &self.0 {
            let metadata = request.metadata_mut();
            metadata.insert("authorization", value.clone());
        }
        Ok(request)
    }
}

/// A status's message with its causes, which alone say why a connection failed.
pub fn cause(status: &Status) -> String {
    let mut text = status.message().to_owned();
    for cause in std::iter::successors(status.source(), |cause| (*cause).source()) {
        let cause = cause.to_string();
        if !text.contains(&cause) && cause != "transport error" {
            text = format!("{text}: {cause}");
        }
    }
    text
}
