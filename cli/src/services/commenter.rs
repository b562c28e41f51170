//! The commenter's flags, for `runprint commenter` and `runprint serve`.

use std::{net::SocketAddr, sync::Arc};

use anyhow::ensure;
use humantime::Duration;
use runprint_commenter::{CheckRun, Commenter, Compare, Patterns, Settings, Waits};
use runprint_eventlog::{EventLog, Topic};
use runprint_github::{Client, webhook::Secret};
use runprint_model::BaseUrl;
use runprint_net::{Listener, Listeners};
use runprint_render::{Layout, Options};
use runprint_store::Store;
use tokio::sync::Notify;

use super::{Supervisor, web::Shared};
use crate::github::Account;

#[derive(clap::Args)]
#[group(id = "commenter")]
#[command(next_help_heading = "Commenter")]
pub struct Args {
    /// Where webhooks are taken, at /github/webhook, if they have a secret
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:7413")]
    webhook_listen: SocketAddr,
    /// What --layout contract compares with: the pull request's `previous` head, or the `base` branch
    #[arg(long, value_name = "WHAT", default_value = "previous")]
    compare: Compare,
    /// A job that is not waited for, as NAME or "WORKFLOW / NAME" with * and ?. May be repeated
    #[arg(long, value_name = "PATTERN")]
    ignore_job: Vec<String>,
    /// A runner that has an agent, beside those that were seen to. May be repeated
    #[arg(long, value_name = "PATTERN", value_delimiter = ',')]
    agent_runner: Vec<String>,
    /// A runs-on label whose runners all have an agent. May be repeated
    #[arg(long, value_name = "PATTERN", value_delimiter = ',')]
    agent_label: Vec<String>,
    /// The check run's name, by which branch protection requires it
    #[arg(long, value_name = "NAME", default_value = "Runprint")]
    check_name: String,
    /// With --check-run, give pull requests with no walkthrough its check run too, so that
    /// branch protection can require it
    #[arg(long)]
    always_check_walkthrough: bool,
    /// The gate's policy, on the base branch
    #[arg(long, value_name = "PATH", default_value_t = Settings::default().policy_path)]
    policy_path: String,
    /// The name by which the comment calls its maker
    #[arg(long, value_name = "TEXT", default_value = "Runprint", value_parser = crate::render::brand)]
    brand: String,
    /// The URL at which browsers reach the report pages. Without it, the comment has no links to them
    #[arg(long, value_name = "URL")]
    public_url: Option<BaseUrl>,
    /// The comment's layout: `review`, `contract` or `lineage`
    #[arg(long, value_name = "LAYOUT", default_value = "review")]
    layout: Layout,
    #[command(flatten)]
    waits: WaitArgs,
    #[command(flatten)]
    account: Account,
}

#[derive(clap::Args)]
struct WaitArgs {
    /// How long to wait for more runs after a new one has appeared
    #[arg(long, value_name = "TIME", default_value_t = Waits::default().settle.into())]
    settle_wait: Duration,
    /// How long to wait for the profile of a completed job
    #[arg(long, value_name = "TIME", default_value_t = Waits::default().profile.into())]
    profile_wait: Duration,
    /// How long to wait for a commit's first workflow run
    #[arg(long, value_name = "TIME", default_value_t = Waits::default().no_run.into())]
    no_run_wait: Duration,
    /// How long a comment can stay pending after its last new run
    #[arg(long, value_name = "TIME", default_value_t = Waits::default().deadline.into())]
    pending_deadline: Duration,
    /// How often to ask GitHub about a pull request whose jobs are running
    #[arg(long, value_name = "TIME", default_value_t = Waits::default().poll.into())]
    poll_interval: Duration,
    /// How often to ask GitHub which of a repository's pull requests changed
    #[arg(long, value_name = "TIME", default_value_t = Waits::default().sweep.into())]
    sweep_interval: Duration,
    /// The least time between two looks at one run or pull request
    #[arg(long, value_name = "TIME", default_value_t = Waits::default().recheck.into())]
    recheck_interval: Duration,
    /// The pause before a comment is edited to show progress. Each further pause is longer
    #[arg(long, value_name = "TIME", default_value_t = Waits::default().edit.into())]
    edit_interval: Duration,
}

impl WaitArgs {
    fn waits(&self) -> anyhow::Result<Waits> {
        let bounded = |flag: &str, wait: Duration, least_ms: u128| {
            let fits = wait.as_millis() >= least_ms && wait.as_secs() <= 30 * 86_400;
            ensure!(fits, "--{flag} must be from {least_ms}ms to 30 days");
            Ok(*wait)
        };
        Ok(Waits {
            settle: bounded("settle-wait", self.settle_wait, 0)?,
            profile: bounded("profile-wait", self.profile_wait, 0)?,
            no_run: bounded("no-run-wait", self.no_run_wait, 0)?,
            deadline: bounded("pending-deadline", self.pending_deadline, 0)?,
            poll: bounded("poll-interval", self.poll_interval, 10)?,
            sweep: bounded("sweep-interval", self.sweep_interval, 10)?,
            recheck: bounded("recheck-interval", self.recheck_interval, 10)?,
            edit: bounded("edit-interval", self.edit_interval, 0)?,
        })
    }
}

/// A commenter whose settings are valid.
pub struct Checked {
    github: Client,
    settings: Settings,
    webhooks: Option<(Listener, Secret)>,
}

impl Args {
    pub fn public_url(&self) -> Option<BaseUrl> {
        self.public_url.clone()
    }

    /// What the pages of the same process go by too.
    pub fn shared(&self) -> anyhow::Result<Shared> {
        Shared::new(self.public_url.as_ref(), &self.account)
    }

    /// `None` if GitHub is not configured.
    pub fn check(self, listeners: &Listeners) -> anyhow::Result<Option<Checked>> {
        let settings = Settings {
            comment: Options {
                brand: self.brand,
                public_url: self.public_url,
                layout: self.layout,
                ..Options::default()
            },
            compare: self.compare,
            waits: self.waits.waits()?,
            ignored_jobs: Patterns::new(&self.ignore_job),
            agent_runners: Patterns::new(&self.agent_runner),
            agent_labels: Patterns::new(&self.agent_label),
            always_check_walkthrough: self.always_check_walkthrough,
            check_run: self.account.check_run.then_some(CheckRun {
                name: self.check_name,
            }),
            policy_path: self.policy_path,
        };
        let Some(github) = self.account.client()? else {
            return Ok(None);
        };
        let webhooks = match self.account.webhook_secret()? {
            Some(secret) => Some((
                listeners.http("--webhook-listen", self.webhook_listen)?,
                secret,
            )),
            None => None,
        };
        Ok(Some(Checked {
            github,
            settings,
            webhooks,
        }))
    }
}

impl Checked {
    pub async fn start(
        self,
        services: &mut Supervisor,
        log: EventLog,
        store: Store,
    ) -> anyhow::Result<()> {
        let commenter = Arc::new(Commenter::new(store, self.github, self.settings));
        if let Some((listener, secret)) = self.webhooks {
            let router = Arc::clone(&commenter).webhook_router(secret);
            services.serve_http("webhooks", listener, router).await?;
        }
        services.spawn("commenter", |shutdown| async move {
            let landed = Arc::new(Notify::new());
            tokio::select! {
                () = commenter.run(Arc::clone(&landed), shutdown) => {}
                _ = log.watch(Topic::Landed, || landed.notify_one()) => {}
            }
            anyhow::Ok(())
        });
        Ok(())
    }
}
