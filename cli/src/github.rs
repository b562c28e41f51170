//! `runprint github`, and the flags that say how GitHub is reached.

use std::{
    net::SocketAddr,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, bail};
use runprint_commenter::install::{self, Features, Setup, SetupFlow};
use runprint_github::{
    Client, Credentials, Endpoints, HttpTransport, RepoName, SIGN_IN_CALLBACK, webhook::Secret,
};
use runprint_model::{BaseUrl, text::visible};
use url::Url;

use crate::files;

#[derive(clap::Args)]
#[command(next_help_heading = "GitHub")]
#[allow(clippy::struct_field_names, reason = "they are the flags' names")]
pub struct Connection {
    /// GitHub's web address [default: the one that goes with --github-api-url, else github.com]
    #[arg(long, value_name = "URL")]
    github_url: Option<String>,
    /// GitHub's API [default: the one that goes with --github-url]
    #[arg(long, value_name = "URL")]
    github_api_url: Option<String>,
    /// An HTTP proxy for GitHub [default: from HTTPS_PROXY and NO_PROXY]
    #[arg(long, value_name = "URL")]
    #[allow(clippy::doc_markdown, reason = "help text")]
    github_proxy: Option<String>,
    /// PEM certificates to trust for GitHub, beside the system's
    #[arg(long, value_name = "FILE")]
    github_ca_file: Option<PathBuf>,
}

/// Who Runprint is to GitHub, and what it does there beside commenting.
#[derive(clap::Args)]
#[command(next_help_heading = "GitHub")]
pub struct Account {
    #[command(flatten)]
    connection: Connection,
    /// The GitHub App's id
    #[arg(long, value_name = "ID")]
    github_app_id: Option<u64>,
    /// The GitHub App's private key
    #[arg(long, value_name = "FILE")]
    github_app_key_file: Option<PathBuf>,
    /// A user's token in place of an App, for a trial. Prefer its variable or its file
    #[arg(long, value_name = "TOKEN")]
    github_token: Option<String>,
    /// A file with a personal GitHub token, for a trial with no App
    #[arg(long, value_name = "FILE")]
    github_token_file: Option<PathBuf>,
    /// The secret that webhooks are signed with. Without it, GitHub is only polled
    #[arg(long, value_name = "FILE")]
    webhook_secret_file: Option<PathBuf>,
    /// Also keep a check run with the gate's verdict. Needs an App
    #[arg(long)]
    pub check_run: bool,
}

impl Connection {
    pub fn client(&self, credentials: Credentials) -> anyhow::Result<Client> {
        let endpoints = Endpoints::new(self.github_url.as_deref(), self.github_api_url.as_deref())?;
        let authorities = self
            .github_ca_file
            .as_deref()
            .map(files::read_text)
            .transpose()?;
        let authorities = authorities.as_ref().map(String::as_bytes);
        let transport = HttpTransport::new(&endpoints, self.github_proxy.as_deref(), authorities)?;
        Ok(Client::new(endpoints, credentials, transport))
    }
}

impl Account {
    pub const LACKING: &str = "GitHub needs --github-app-id and --github-app-key-file \
        (see `runprint github setup`), or --github-token-file";

    /// `None` if there are no credentials.
    pub fn client(&self) -> anyhow::Result<Option<Client>> {
        let app = (self.github_app_id, &self.github_app_key_file);
        let credentials = match (app, &self.github_token, &self.github_token_file) {
            ((None, None), None, None) if self.check_run || self.webhook_secret_file.is_some() => {
                bail!(Self::LACKING)
            }
            ((None, None), None, None) => return Ok(None),
            ((None, None), _, _) if self.check_run => {
                bail!("--check-run needs a GitHub App: a token cannot write check runs")
            }
            ((None, None), Some(token), None) => Credentials::token(token)?,
            ((None, None), None, Some(path)) => Credentials::token(&files::read_text(path)?)
                .with_context(|| path.display().to_string())?,
            ((Some(id), Some(path)), None, None) => {
                Credentials::app(id, files::read_text(path)?.as_bytes())
                    .with_context(|| path.display().to_string())?
            }
            (_, None, None) => bail!("--github-app-id and --github-app-key-file go together"),
            _ => bail!("give only one of a GitHub App, --github-token and --github-token-file"),
        };
        self.connection.client(credentials).map(Some)
    }

    pub fn webhook_secret(&self) -> anyhow::Result<Option<Secret>> {
        let secret = |path: &Path| {
            Secret::new(&files::read_text(path)?).with_context(|| path.display().to_string())
        };
        self.webhook_secret_file.as_deref().map(secret).transpose()
    }
}

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Create the GitHub App in your browser, with the least permissions
    Setup(SetupArgs),
    /// Verify the credentials, the installations and their permissions
    Check(CheckArgs),
}

#[derive(clap::Args)]
struct SetupArgs {
    /// The organisation that owns the App [default: your own account]
    #[arg(long, value_name = "LOGIN")]
    org: Option<String>,
    /// The App's name, which must be free on GitHub. You can still change it there
    #[arg(long, value_name = "NAME", default_value = "Runprint")]
    app_name: String,
    /// Where GitHub can reach --webhook-listen. Without it, the App gets no webhooks
    #[arg(long, value_name = "URL")]
    webhook_url: Option<Url>,
    /// Where browsers reach the report pages. Without it, nobody can sign in with GitHub
    #[arg(long, value_name = "URL")]
    public_url: Option<BaseUrl>,
    /// Ask also for the permissions that the check run needs
    #[arg(long)]
    check_run: bool,
    /// The folder for the App's secrets and settings
    #[arg(long, value_name = "DIR", default_value = "runprint-github")]
    app_dir: PathBuf,
    /// Where your browser reaches this command
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:0")]
    setup_listen: SocketAddr,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
struct CheckArgs {
    /// A repository to try as well. May be repeated
    #[arg(long, value_name = "OWNER/NAME")]
    repo: Vec<RepoName>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    account: Account,
}

#[tokio::main(flavor = "current_thread")]
pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    match args.command {
        Command::Setup(args) => setup(args).await,
        Command::Check(args) => check(args).await,
    }
}

async fn setup(args: SetupArgs) -> anyhow::Result<ExitCode> {
    let setup = Setup {
        name: args.app_name,
        organization: args.org,
        webhook_url: args.webhook_url,
        public_url: args.public_url.clone(),
        check_run: args.check_run,
        folder: args.app_dir,
    };
    let client = args.connection.client(Credentials::None)?;
    let flow = SetupFlow::start(setup, client, args.setup_listen).await?;
    let settings = flow.settings_path();
    eprintln!(
        "Open this in a browser that is signed in to GitHub:\n{}",
        flow.url()
    );
    let app = flow.finish().await?;
    println!("Created the App {}.", visible(&app.slug));
    println!("Install it: {}/installations/new", visible(&app.html_url));
    match args.public_url {
        Some(url) => println!("Its callback URL, for signing in: {url}{SIGN_IN_CALLBACK}"),
        None => println!(
            "To let people sign in, set --public-url, and give the App the callback URL \
             PUBLIC-URL{SIGN_IN_CALLBACK}"
        ),
    }
    println!(
        "Then: runprint github check --config {}",
        settings.display()
    );
    Ok(ExitCode::SUCCESS)
}

async fn check(args: CheckArgs) -> anyhow::Result<ExitCode> {
    let client = args.account.client()?.context(Account::LACKING)?;
    let features = Features {
        webhooks: args.account.webhook_secret()?.is_some(),
        check_run: args.account.check_run,
    };
    let remarks = install::verify(&client, features, &args.repo).await;
    if args.json {
        files::print(&format!("{}\n", serde_json::to_string_pretty(&remarks)?))?;
    } else {
        for remark in &remarks {
            let mark = if remark.ok { "ok  " } else { "FAIL" };
            files::print(&format!("{mark} {}\n", visible(&remark.text)))?;
        }
    }
    let failed = remarks.iter().any(|remark| !remark.ok);
    Ok(ExitCode::from(u8::from(failed)))
}
