//! How the services prove themselves to Kafka, and Kafka to them.

use std::path::PathBuf;

use anyhow::ensure;
use runprint_eventlog::{KafkaSecurity, Sasl, TokenEndpoint};
use url::Url;

const OAUTH: &str = "OAUTHBEARER";

#[derive(clap::Args)]
#[command(next_help_heading = "Storage")]
pub struct KafkaSecurityArgs {
    /// Reach Kafka over TLS. --kafka-ca-file and --kafka-cert-file imply it
    #[arg(long = "kafka-tls")]
    tls: bool,
    /// The PEM authority of the brokers' certificates, in place of the system's
    #[arg(long = "kafka-ca-file", value_name = "FILE")]
    kafka_authority: Option<PathBuf>,
    /// A PEM client certificate for the brokers
    #[arg(long = "kafka-cert-file", value_name = "FILE")]
    certificate: Option<PathBuf>,
    /// The PEM private key of --kafka-cert-file
    #[arg(long = "kafka-key-file", value_name = "FILE")]
    key: Option<PathBuf>,
    /// The SASL mechanism for --kafka-username
    #[arg(
        long = "kafka-sasl-mechanism",
        value_name = "NAME",
        default_value = "SCRAM-SHA-512"
    )]
    #[arg(value_parser = ["SCRAM-SHA-512", "SCRAM-SHA-256", "PLAIN", OAUTH], ignore_case = true)]
    mechanism: String,
    /// Sign in to Kafka with SASL, under this name
    #[arg(long = "kafka-username", value_name = "NAME")]
    username: Option<String>,
    /// A file with the password of --kafka-username
    #[arg(long = "kafka-password-file", value_name = "FILE")]
    password_file: Option<PathBuf>,
    /// For OAUTHBEARER, the token endpoint. The user and password are the client's id and secret
    #[arg(long = "kafka-oauth-url", value_name = "URL")]
    oauth_url: Option<Url>,
    /// The scope to ask --kafka-oauth-url for
    #[arg(long = "kafka-oauth-scope", value_name = "SCOPE")]
    oauth_scope: Option<String>,
    /// An extension to send with the OAuth token, such as logicalCluster=ID. May be repeated
    #[arg(
        long = "kafka-oauth-extension",
        value_name = "KEY=VALUE",
        value_delimiter = ','
    )]
    oauth_extensions: Vec<String>,
}

impl KafkaSecurityArgs {
    pub fn check(
        &self,
        brokers: &[String],
        allow_plaintext: bool,
    ) -> anyhow::Result<KafkaSecurity> {
        ensure!(
            self.certificate.is_some() == self.key.is_some(),
            "set both --kafka-cert-file and --kafka-key-file, or neither"
        );
        ensure!(
            self.username.is_some() == self.password_file.is_some(),
            "set both --kafka-username and --kafka-password-file, or neither"
        );
        let mechanism = self.mechanism.to_uppercase();
        let parts = [self.oauth_url.is_some(), mechanism == OAUTH];
        ensure!(
            parts == [false; 2] || (parts == [true; 2] && self.username.is_some()),
            "set --kafka-sasl-mechanism {OAUTH}, --kafka-oauth-url and --kafka-username together"
        );
        let is_safe = |url: &Url| {
            url.scheme() == "https" || url.host_str().is_some_and(runprint_net::is_loopback)
        };
        ensure!(
            allow_plaintext || self.oauth_url.iter().all(is_safe),
            "the client's secret would be sent in plaintext: use https in --kafka-oauth-url"
        );
        let tls = self.tls || self.kafka_authority.is_some() || self.certificate.is_some();
        for broker in brokers {
            let host = match broker.trim().rsplit_once(':') {
                Some((host, port)) if port.parse::<u16>().is_ok() => host,
                _ => broker.trim(),
            };
            ensure!(
                tls || allow_plaintext || runprint_net::is_loopback(host),
                "Kafka at {broker} would be reached in plaintext: \
                 set --kafka-tls or --kafka-ca-file, or --allow-plaintext"
            );
        }
        let user = self.username.clone().zip(self.password_file.clone());
        Ok(KafkaSecurity {
            tls,
            authority: self.kafka_authority.clone(),
            identity: self.certificate.clone().zip(self.key.clone()),
            sasl: user.map(|(username, password_file)| Sasl {
                mechanism,
                username,
                password_file,
                token_endpoint: self.oauth_url.as_ref().map(|url| TokenEndpoint {
                    url: url.to_string(),
                    scope: self.oauth_scope.clone(),
                    extensions: self.oauth_extensions.clone(),
                }),
            }),
        })
    }
}
