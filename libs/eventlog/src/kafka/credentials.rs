//! TLS and SASL towards the brokers.

use std::{
    fmt, fs, io,
    path::{Path, PathBuf},
};

use rdkafka::ClientConfig;

/// Where the credentials are. The default is plaintext, with none.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct KafkaSecurity {
    pub tls: bool,
    /// Trusted in place of the system's roots.
    pub authority: Option<PathBuf>,
    /// A client certificate and its key.
    pub identity: Option<(PathBuf, PathBuf)>,
    pub sasl: Option<Sasl>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Sasl {
    pub mechanism: String,
    pub username: String,
    pub password_file: PathBuf,
    /// For OAUTHBEARER. The user and password are then the client's id and secret there.
    pub token_endpoint: Option<TokenEndpoint>,
}

/// Where a client's credentials buy a token.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TokenEndpoint {
    pub url: String,
    pub scope: Option<String>,
    /// `KEY=VALUE`, for the brokers.
    pub extensions: Vec<String>,
}

/// What the files held when they were read.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct KafkaCredentials {
    source: KafkaSecurity,
    properties: Vec<(&'static str, String)>,
}

impl KafkaSecurity {
    pub fn read(self) -> io::Result<KafkaCredentials> {
        let protocol = match (self.sasl.is_some(), self.tls) {
            (false, false) => "plaintext",
            (false, true) => "ssl",
            (true, false) => "sasl_plaintext",
            (true, true) => "sasl_ssl",
        };
        let mut properties = vec![("security.protocol", protocol.to_owned())];
        if let Some(authority) = &self.authority {
            properties.push(("ssl.ca.pem", read(authority)?));
        }
        if let Some((certificate, key)) = &self.identity {
            properties.push(("ssl.certificate.pem", read(certificate)?));
            properties.push(("ssl.key.pem", read(key)?));
        }
        if let Some(sasl) = &self.sasl {
            properties.push(("sasl.mechanism", sasl.mechanism.clone()));
            let (username, password) = (sasl.username.clone(), read(&sasl.password_file)?);
            if let Some(endpoint) = &sasl.token_endpoint {
                let extensions = Some(endpoint.extensions.join(",")).filter(|it| !it.is_empty());
                properties.extend([
                    ("sasl.oauthbearer.method", "oidc".to_owned()),
                    ("sasl.oauthbearer.token.endpoint.url", endpoint.url.clone()),
                    ("sasl.oauthbearer.client.id", username),
                    ("sasl.oauthbearer.client.secret", password),
                ]);
                properties.extend(
                    endpoint
                        .scope
                        .clone()
                        .map(|it| ("sasl.oauthbearer.scope", it)),
                );
                properties.extend(extensions.map(|it| ("sasl.oauthbearer.extensions", it)));
            } else {
                properties.extend([("sasl.username", username), ("sasl.password", password)]);
            }
        }
        Ok(KafkaCredentials {
            source: self,
            properties,
        })
    }
}

/// Without a byte order mark or a last line break, which editors add.
fn read(file: &Path) -> io::Result<String> {
    let unusable =
        |why: &dyn fmt::Display| io::Error::other(format!("cannot use {}: {why}", file.display()));
    let bytes = fs::read(file).map_err(|error| unusable(&error))?;
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    match text.trim_end_matches(['\r', '\n']) {
        _ if is_malformed => Err(unusable(&"it is not UTF-8 text")),
        "" => Err(unusable(&"it is empty")),
        text => Ok(text.to_owned()),
    }
}

impl KafkaCredentials {
    pub(super) fn apply(&self, config: &mut ClientConfig) {
        for (name, value) in &self.properties {
            config.set(*name, value);
        }
    }

    pub(super) fn read_again(&self) -> io::Result<Self> {
        self.source.clone().read()
    }
}

impl fmt::Debug for KafkaCredentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.source.fmt(f)
    }
}
