//! The flags that say where alerts and activities are sent.

use std::path::PathBuf;

use anyhow::{Context, bail};
use runprint_export::{Endpoint, Outlet};

use crate::files;

#[derive(clap::Args)]
#[command(next_help_heading = "Sending alerts and activities")]
pub struct OutletArgs {
    /// Post each alert's events here as signed JSON
    #[arg(long, value_name = "URL")]
    alert_webhook_url: Option<String>,
    /// The secret that those are signed with
    #[arg(long, value_name = "FILE")]
    alert_webhook_secret_file: Option<PathBuf>,
    /// A file that holds the URL of an incoming webhook of Slack, or of a chat that takes its format
    #[arg(long, value_name = "FILE")]
    alert_slack_url_file: Option<PathBuf>,
    /// Export activities and alerts as logs to this OTLP/HTTP collector
    #[arg(long, value_name = "URL")]
    otlp_url: Option<String>,
    /// Headers for the collector, as NAME=VALUE on each line
    #[arg(long, value_name = "FILE")]
    otlp_headers_file: Option<PathBuf>,
}

impl OutletArgs {
    pub fn check(&self, allow_plaintext: bool) -> anyhow::Result<Vec<Outlet>> {
        let endpoint = |flag: &'static str, url: &str, headers: &str| {
            Endpoint::new(url, headers, allow_plaintext).context(flag)
        };
        let mut outlets = Vec::new();
        match (&self.alert_webhook_url, &self.alert_webhook_secret_file) {
            (Some(url), Some(path)) => {
                let secret = files::read_text(path)?.trim().to_owned();
                if secret.is_empty() {
                    bail!(
                        "{} is empty: put the webhook's secret in it",
                        files::name(path)
                    );
                }
                let endpoint = endpoint("--alert-webhook-url", url, "")?;
                outlets.push(Outlet::Webhook { endpoint, secret });
            }
            (None, None) => {}
            _ => bail!("--alert-webhook-url and --alert-webhook-secret-file go together"),
        }
        if let Some(path) = &self.alert_slack_url_file {
            outlets.push(Outlet::Slack(endpoint(
                "--alert-slack-url-file",
                &files::read_text(path)?,
                "",
            )?));
        }
        let headers = self
            .otlp_headers_file
            .as_deref()
            .map(files::read_text)
            .transpose()?;
        match &self.otlp_url {
            Some(url) => outlets.extend(Outlet::otlp(endpoint(
                "--otlp-url",
                url,
                &headers.unwrap_or_default(),
            )?)),
            None if headers.is_some() => bail!("--otlp-headers-file needs --otlp-url"),
            None => {}
        }
        Ok(outlets)
    }
}
