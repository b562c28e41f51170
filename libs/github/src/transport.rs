//! How a request reaches GitHub.

use std::{io, net::IpAddr, time::Duration};

use async_trait::async_trait;
use bytes::Bytes;
use http::{Request, Response};
use reqwest::{Certificate, Proxy, redirect};
use url::Host;

use crate::{
    error::{ConfigError, with_causes},
    names::Endpoints,
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// GitHub itself gives a request up after ten seconds.
const TIMEOUT: Duration = Duration::from_secs(20);
const MAX_REPLY_BYTES: usize = 32 << 20;

/// Carries one request, and follows no redirect.
#[async_trait]
pub trait Transport: Send + Sync {
    async fn exchange(&self, request: Request<Bytes>) -> io::Result<Response<Bytes>>;
}

pub struct HttpTransport(reqwest::Client);

impl HttpTransport {
    /// Without `proxy`, `HTTPS_PROXY` and `NO_PROXY` apply. `authorities` holds PEM
    /// certificates to trust beside the system's.
    pub fn new(
        endpoints: &Endpoints,
        proxy: Option<&str>,
        authorities: Option<&[u8]>,
    ) -> Result<Self, ConfigError> {
        let mut builder = reqwest::Client::builder()
            .redirect(redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .timeout(TIMEOUT);
        if let Some(proxy) = proxy {
            // Not quoted, since it may hold a password.
            let cure = "the proxy is not a URL such as http://proxy.example.org:3128";
            builder = builder.proxy(Proxy::all(proxy).map_err(|_| ConfigError(cure.to_owned()))?);
        } else if is_loopback(endpoints) {
            builder = builder.no_proxy();
        }
        if let Some(pem) = authorities {
            let certificates = Certificate::from_pem_bundle(pem).unwrap_or_default();
            if certificates.is_empty() {
                let cause = "the CA file holds no PEM certificate";
                return Err(ConfigError(cause.to_owned()));
            }
            for certificate in certificates {
                builder = builder.add_root_certificate(certificate);
            }
        }
        let unusable = |error| ConfigError(format!("cannot set up TLS: {}", with_causes(&error)));
        builder.build().map(Self).map_err(unusable)
    }
}

fn is_loopback(endpoints: &Endpoints) -> bool {
    match endpoints.api_url().host() {
        Some(Host::Ipv4(address)) => IpAddr::from(address).is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    }
}

#[async_trait]
impl Transport for HttpTransport {
    async fn exchange(&self, request: Request<Bytes>) -> io::Result<Response<Bytes>> {
        let failed = |error: reqwest::Error| io::Error::other(with_causes(&error.without_url()));
        let request = request.try_into().map_err(failed)?;
        let mut reply = self.0.execute(request).await.map_err(failed)?;
        let mut body = Vec::new();
        while let Some(chunk) = reply.chunk().await.map_err(failed)? {
            if body.len() + chunk.len() > MAX_REPLY_BYTES {
                return Err(io::Error::other("the reply is larger than 32 MiB"));
            }
            body.extend_from_slice(&chunk);
        }
        Ok(Response::from(reply).map(|_| body.into()))
    }
}
