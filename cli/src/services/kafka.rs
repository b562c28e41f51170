//! How the services prove themselves to Kafka, and Kafka to them.

use std::path::PathBuf;

use anyhow::ensure;
use runprint_eventlog::{KafkaSecurity, Sasl};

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
    /// Its PEM private key
    #[arg(long = "kafka-key-file", value_name = "FILE")]
    key: Option<PathBuf>,
    /// How --kafka-username signs in
    #[arg(
        long = "kafka-sasl-mechanism",
        value_name = "NAME",
        default_value = "SCRAM-SHA-512"
    )]
    #[arg(value_parser = ["SCRAM-SHA-512", "SCRAM-SHA-256", "PLAIN"], ignore_case = true)]
    mechanism: String,
    /// Sign in to Kafka with SASL, under this name
    #[arg(long = "kafka-username", value_name = "NAME")]
    username: Option<String>,
    /// A file with that user's password
    #[arg(long = "kafka-password-file", value_name = "FILE")]
    password_file: Option<PathBuf>,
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
                mechanism: self.mechanism.to_uppercase(),
                username,
                password_file,
            }),
        })
    }
}
