//! Which repository is meant, whose GitHub token is used, and where the service is.

use std::{env, path::PathBuf, process::Command, time::Duration};

use anyhow::{Context, anyhow, bail};
use runprint_github::RepoName;
use runprint_model::{text::visible, v1::walkthrough_service_client::WalkthroughServiceClient};
use runprint_net::client::{ClientArgs, cause};
use tonic::{
    Code, Request, Response, Status,
    metadata::AsciiMetadataValue,
    service::{Interceptor, interceptor::InterceptedService},
    transport::{Channel, Uri},
};

use crate::files;

const DEADLINE: Duration = Duration::from_mins(2);
const MAX_RESPONSE_BYTES: usize = 256 << 20;

pub type Stub = WalkthroughServiceClient<InterceptedService<Channel, GitHubToken>>;

#[derive(clap::Args)]
#[command(next_help_heading = "Connection")]
#[allow(clippy::doc_markdown, reason = "help text")]
pub struct Connection {
    /// The repository [default: GITHUB_REPOSITORY, or the remote upstream or origin of this clone]
    #[arg(long, value_name = "OWNER/NAME")]
    repo: Option<RepoName>,
    /// Where the API listens
    #[arg(long, value_name = "URL", default_value = "http://127.0.0.1:7411")]
    api_url: Uri,
    /// A file with your own GitHub token, which the service uses for this call and does not
    /// keep [default: the token in GH_TOKEN or GITHUB_TOKEN]
    #[arg(long, value_name = "FILE")]
    user_token_file: Option<PathBuf>,
    /// Allow an http URL of another host
    #[arg(long)]
    allow_plaintext: bool,
    #[command(flatten)]
    client: ClientArgs,
}

pub struct GitHubToken(AsciiMetadataValue);

impl Interceptor for GitHubToken {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        request
            .metadata_mut()
            .insert("x-github-token", self.0.clone());
        Ok(request)
    }
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.trim().is_empty())
}

/// Git's output, if it succeeds.
pub fn git(arguments: &[&str]) -> Option<String> {
    let output = Command::new("git").args(arguments).output().ok()?;
    let text = String::from_utf8(output.stdout).ok()?;
    output.status.success().then(|| text.trim_end().to_owned())
}

/// From `https://host/owner/name.git`, `git@host:owner/name` and their like.
fn repository_of(remote: &str) -> Option<RepoName> {
    let path = remote.trim_end_matches('/');
    let mut parts = path.strip_suffix(".git").unwrap_or(path).rsplit(['/', ':']);
    let (name, owner) = (parts.next()?, parts.next()?);
    format!("{owner}/{name}").parse().ok()
}

impl Connection {
    pub fn repository(&self) -> anyhow::Result<String> {
        let of_job = || variable("GITHUB_REPOSITORY")?.parse().ok();
        // In a fork's clone, the pull request is upstream's.
        let of_remote = |remote| repository_of(&git(&["remote", "get-url", remote])?);
        let of_clone = || ["upstream", "origin"].into_iter().find_map(of_remote);
        let name = self.repo.clone().or_else(of_job).or_else(of_clone);
        Ok(name
            .context("give --repo OWNER/NAME: this is no clone of a repository")?
            .to_string())
    }

    fn token(&self) -> anyhow::Result<GitHubToken> {
        let token = if let Some(path) = &self.user_token_file {
            files::read_text(path)?
        } else {
            variable("GH_TOKEN")
                .or_else(|| variable("GITHUB_TOKEN"))
                .context(
                    "your GitHub token is needed: set GH_TOKEN, as with \
                 GH_TOKEN=$(gh auth token), or give --user-token-file",
                )?
        };
        let token = token.trim();
        if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            bail!("the GitHub token is empty or holds characters that no token has");
        }
        let mut value: AsciiMetadataValue = token.parse()?;
        value.set_sensitive(true);
        Ok(GitHubToken(value))
    }

    #[tokio::main(flavor = "current_thread")]
    pub async fn call<T>(
        &self,
        method: impl AsyncFnOnce(Stub) -> Result<Response<T>, Status>,
    ) -> anyhow::Result<T> {
        let (token, url) = (self.token()?, &self.api_url);
        let channel = self
            .client
            .channel(url, self.allow_plaintext)
            .context("--api-url")?;
        let stub = WalkthroughServiceClient::with_interceptor(channel, token);
        let answer = method(stub.max_decoding_message_size(MAX_RESPONSE_BYTES));
        let answer = tokio::time::timeout(DEADLINE, answer).await;
        let answer = answer.with_context(|| format!("no answer came from {url}"))?;
        answer.map(Response::into_inner).map_err(|status| {
            let text = visible(&cause(&status));
            match status.code() {
                _ if std::error::Error::source(&status).is_some() => {
                    anyhow!("cannot reach the API at {url} (set --api-url): {text}")
                }
                Code::Unimplemented => anyhow!("{url} takes no walkthroughs (set --api-url)"),
                _ => anyhow!("{text}"),
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_remote_names_its_repository_in_each_form() {
        for remote in [
            "https://git.test/acme/shop.js",
            "https://me:secret@git.test:8443/acme/shop.js.git/",
            "git@git.test:acme/shop.js.git",
            "ssh://git@git.test/acme/shop.js",
        ] {
            assert_eq!(repository_of(remote).unwrap().as_str(), "acme/shop.js");
        }
        assert_eq!(repository_of("shop"), None);
    }
}
