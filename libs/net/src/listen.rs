//! The settings of a process's listeners, checked before any port is bound.

use std::{net::SocketAddr, path::PathBuf, sync::Arc};

use anyhow::{Context, ensure};
use tokio::net::TcpListener;

use crate::{
    accept::Acceptor,
    reload::Reloaded,
    serve::Bound,
    tls::{self, Identity, ServerTls},
};

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "TLS")]
pub struct ListenArgs {
    /// A PEM certificate with its chain. Every listener then uses TLS. It is read again when it changes
    #[arg(long, value_name = "FILE")]
    tls_cert_file: Option<PathBuf>,
    /// The PEM private key of --tls-cert-file
    #[arg(long, value_name = "FILE")]
    tls_key_file: Option<PathBuf>,
    /// Listen and connect without TLS beyond loopback, as behind a proxy that adds it
    #[arg(long)]
    pub allow_plaintext: bool,
}

impl ListenArgs {
    /// With `client_authority`, gRPC listeners take only clients that it has certified.
    pub fn check(&self, client_authority: Option<PathBuf>) -> anyhow::Result<Listeners> {
        let (certificate, key) = (self.tls_cert_file.as_ref(), self.tls_key_file.as_ref());
        let identity = Identity::from_flags("tls", certificate, key)?;
        ensure!(
            identity.is_some() || client_authority.is_none(),
            "--tls-client-ca-file needs --tls-cert-file and --tls-key-file"
        );
        let load = |authority: Option<PathBuf>, protocol: &'static [u8]| {
            let load = |identity: Identity| {
                let files = identity.files().into_iter().chain(authority.clone());
                let make = move || tls::server(&identity, authority.as_deref(), protocol);
                Reloaded::new(files.collect(), make).map(Arc::new)
            };
            identity.clone().map(load).transpose()
        };
        Ok(Listeners {
            grpc: load(client_authority, tls::HTTP_2)?,
            http: load(None, tls::HTTP_1)?,
            allow_plaintext: self.allow_plaintext,
        })
    }
}

/// Makes listeners that keep to the rule on plaintext.
#[derive(Clone)]
pub struct Listeners {
    grpc: Option<ServerTls>,
    http: Option<ServerTls>,
    allow_plaintext: bool,
}

impl Listeners {
    pub fn grpc(&self, flag: &str, address: SocketAddr) -> anyhow::Result<Listener> {
        self.listener(flag, address, self.grpc.clone())
    }

    /// It asks for no client certificate, which browsers, GitHub and the kubelet do not have.
    pub fn http(&self, flag: &str, address: SocketAddr) -> anyhow::Result<Listener> {
        self.listener(flag, address, self.http.clone())
    }

    pub fn allow_plaintext(&self) -> bool {
        self.allow_plaintext
    }

    fn listener(
        &self,
        flag: &str,
        address: SocketAddr,
        tls: Option<ServerTls>,
    ) -> anyhow::Result<Listener> {
        let listener = Listener { address, tls };
        ensure!(
            listener.is_tls() || listener.is_loopback() || self.allow_plaintext,
            "{flag} {address} would be plaintext beyond this host: \
             set --tls-cert-file and --tls-key-file, or --allow-plaintext"
        );
        Ok(listener)
    }
}

/// A listener that may be bound.
#[derive(Clone)]
pub struct Listener {
    address: SocketAddr,
    tls: Option<ServerTls>,
}

impl Listener {
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn is_loopback(&self) -> bool {
        self.address.ip().to_canonical().is_loopback()
    }

    pub fn is_tls(&self) -> bool {
        self.tls.is_some()
    }

    pub async fn bind(self, service: &'static str) -> anyhow::Result<Bound> {
        let (address, tls) = (self.address, self.is_tls());
        let socket = TcpListener::bind(address).await;
        let socket = socket.with_context(|| format!("{service} cannot listen on {address}"))?;
        let address = socket.local_addr()?;
        tracing::info!(service, tls, %address, "listening");
        Ok(Bound(
            Acceptor::new(service, socket, self.tls),
            address.port(),
        ))
    }
}
