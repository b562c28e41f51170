//! rustls's settings, from PEM files.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, anyhow, bail, ensure};
use rustls::{
    ClientConfig, RootCertStore, ServerConfig,
    crypto::{CryptoProvider, ring},
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::{NoServerSessionStorage, WebPkiClientVerifier},
};

use crate::reload::Reloaded;

pub type ServerTls = Arc<Reloaded<Arc<ServerConfig>>>;

pub const HTTP_1: &[u8] = b"http/1.1";
pub const HTTP_2: &[u8] = b"h2";

/// A certificate with its chain, and its key.
#[derive(Debug, Clone)]
pub struct Identity {
    certificate: PathBuf,
    key: PathBuf,
}

impl Identity {
    /// From `--PREFIX-cert-file` and `--PREFIX-key-file`.
    pub fn from_flags(
        prefix: &str,
        certificate: Option<&PathBuf>,
        key: Option<&PathBuf>,
    ) -> anyhow::Result<Option<Self>> {
        match (certificate.cloned(), key.cloned()) {
            (Some(certificate), Some(key)) => Ok(Some(Self { certificate, key })),
            (None, None) => Ok(None),
            _ => bail!("set both --{prefix}-cert-file and --{prefix}-key-file, or neither"),
        }
    }

    pub fn files(&self) -> [PathBuf; 2] {
        [self.certificate.clone(), self.key.clone()]
    }

    fn load<T>(
        &self,
        into: impl FnOnce(
            Vec<CertificateDer<'static>>,
            PrivateKeyDer<'static>,
        ) -> Result<T, rustls::Error>,
    ) -> anyhow::Result<T> {
        let (certificate, key) = (self.certificate.display(), self.key.display());
        let chain = certificates(&self.certificate)?;
        // The parser's error could quote a line of the key.
        let secret = PrivateKeyDer::from_pem_slice(&read(&self.key)?)
            .map_err(|_| anyhow!("{key} holds no unencrypted PEM private key"))?;
        into(chain, secret).with_context(|| format!("{key} is no usable key of {certificate}"))
    }
}

pub fn server(
    identity: &Identity,
    client_authority: Option<&Path>,
    protocol: &[u8],
) -> anyhow::Result<Arc<ServerConfig>> {
    let builder =
        ServerConfig::builder_with_provider(provider()).with_safe_default_protocol_versions()?;
    let builder = match client_authority {
        Some(file) => {
            let roots = Arc::new(trust(RootCertStore::empty(), file)?);
            let verifier = WebPkiClientVerifier::builder_with_provider(roots, provider());
            builder.with_client_cert_verifier(verifier.build()?)
        }
        None => builder.with_no_client_auth(),
    };
    let mut config = identity.load(|chain, key| builder.with_single_cert(chain, key))?;
    config.alpn_protocols = vec![protocol.to_vec()];
    // A resumed session would outlive its client's certificate.
    config.session_storage = Arc::new(NoServerSessionStorage {});
    Ok(Arc::new(config))
}

/// It trusts `authority` beside the system's roots.
pub fn client(
    authority: Option<&Path>,
    identity: Option<&Identity>,
    protocol: &[u8],
) -> anyhow::Result<Arc<ClientConfig>> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    if let Some(file) = authority {
        roots = trust(roots, file)?;
    }
    ensure!(
        !roots.is_empty(),
        "this system trusts no certificate authority: install ca-certificates, or set --ca-file"
    );
    let builder = ClientConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots);
    let mut config = match identity {
        Some(identity) => identity.load(|chain, key| builder.with_client_auth_cert(chain, key))?,
        None => builder.with_no_client_auth(),
    };
    config.alpn_protocols = vec![protocol.to_vec()];
    Ok(Arc::new(config))
}

#[expect(
    deprecated,
    reason = "ring has no post-quantum key exchange; every other client of ours is built on it"
)]
fn provider() -> Arc<CryptoProvider> {
    Arc::new(ring::default_provider())
}

fn trust(mut roots: RootCertStore, file: &Path) -> anyhow::Result<RootCertStore> {
    for certificate in certificates(file)? {
        let invalid = || format!("{} holds an invalid certificate", file.display());
        roots.add(certificate).with_context(invalid)?;
    }
    Ok(roots)
}

fn certificates(file: &Path) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    let found: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&read(file)?).collect();
    let found = found.ok().filter(|found| !found.is_empty());
    found.with_context(|| format!("{} holds no whole PEM certificate", file.display()))
}

fn read(file: &Path) -> anyhow::Result<Vec<u8>> {
    let content = fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
    Ok(encoding_rs::UTF_8.decode(&content).0.as_bytes().to_vec())
}
