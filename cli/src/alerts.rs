//! `runprint alerts`.

use std::{env, process::ExitCode};

use anyhow::{Context, anyhow, bail, ensure};
use runprint_model::{
    alert::{AlertId, decision},
    text::visible,
    v1::{GetAlertRequest, ListAlertsRequest},
};
use runprint_render::terminal;
use runprint_store::{alerts::Decided, search::Repositories};

use crate::{
    direct::{IfAbsent, StoreArgs},
    files,
    outlets::OutletArgs,
    query::{
        client::{Connection, call},
        flags::page_size,
        json,
    },
};

/// List what was new in runs with no pull request, such as pushes, releases and schedules
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    /// Only these repositories' alerts. A * stands for any text
    #[arg(long, value_name = "OWNER/NAME")]
    repo: Option<String>,
    /// Accepted alerts too
    #[arg(long)]
    all: bool,
    /// The most alerts to print, or 0 for all
    #[arg(long, value_name = "N", default_value_t = 50)]
    limit: usize,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Print one alert with its jobs and decisions
    Show(ShowArgs),
    /// Mark an alert as expected, so that later runs may do the same. It opens the database directly
    Accept(DecideArgs),
    /// Undo an acceptance. It opens the database directly
    Reopen(DecideArgs),
    /// Send a made-up alert to each destination that is set
    Test(TestArgs),
}

#[derive(clap::Args)]
struct ShowArgs {
    /// The alert's id
    id: AlertId,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
struct DecideArgs {
    /// The alert's id
    id: AlertId,
    /// Why. It is kept with your user's name and the time
    #[arg(long, value_name = "TEXT")]
    reason: String,
    /// Only in this repository [default: in all that have the alert]
    #[arg(long, value_name = "OWNER/NAME")]
    repo: Option<String>,
    #[command(flatten)]
    store: StoreArgs,
}

#[derive(clap::Args)]
struct TestArgs {
    /// Allow an http URL of another host
    #[arg(long)]
    allow_plaintext: bool,
    #[command(flatten)]
    outlets: OutletArgs,
}

pub fn run(mut args: Args) -> anyhow::Result<ExitCode> {
    match args.command.take() {
        None => list(args)?,
        Some(Command::Show(args)) => show(&args)?,
        Some(Command::Accept(args)) => decide(args, true)?,
        Some(Command::Reopen(args)) => decide(args, false)?,
        Some(Command::Test(args)) => test(&args)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn list(args: Args) -> anyhow::Result<()> {
    let mut asked = ListAlertsRequest {
        repository: args.repo.unwrap_or_default(),
        include_accepted: args.all,
        page_size: page_size(args.limit, 0).unwrap_or_default(),
        page_token: String::new(),
    };
    let found = args.connection.with(async |client| {
        let mut found = call!(client.list_alerts(asked.clone()))?;
        while !found.next_page_token.is_empty()
            && let Some(size) = page_size(args.limit, found.alerts.len())
        {
            (asked.page_size, asked.page_token) = (size, found.next_page_token);
            let page = call!(client.list_alerts(asked.clone()))?;
            found.alerts.extend(page.alerts);
            found.next_page_token = page.next_page_token;
        }
        Ok(found)
    })?;
    if args.json {
        return json::print(&found);
    }
    files::print_styled(&terminal::alerts(&found, args.all))
}

fn show(args: &ShowArgs) -> anyhow::Result<()> {
    let id = args.id.to_string();
    let found =
        (args.connection).with(async |client| call!(client.get_alert(GetAlertRequest { id })))?;
    if args.json {
        return json::print(&found);
    }
    files::print_styled(&terminal::alert(&found.alert.unwrap_or_default()))
}

fn decide(args: DecideArgs, accepts: bool) -> anyhow::Result<()> {
    let user = ["SUDO_USER", "USER"]
        .into_iter()
        .find_map(|name| env::var(name).ok());
    let by = format!("operator {}", user.unwrap_or_default());
    let decision = decision(accepts, by.trim().to_owned(), &args.reason)
        .map_err(|it| anyhow!("--reason: {it}"))?;
    let (id, done) = (args.id, if accepts { "accepted" } else { "open" });
    let jobs = Decided {
        alert_id: id.to_string(),
        repositories: args
            .repo
            .map_or(Repositories::All, |it| Repositories::Named(vec![it])),
        ..Decided::default()
    };
    args.store.with(IfAbsent::Fail, async |store| {
        let alert = store.alert(id.as_str(), &jobs.repositories).await?;
        alert.with_context(|| format!("there is no alert {id}, or none in that repository"))?;
        let names = store.decide(&jobs, &decision).await?;
        files::print(&match names.join(", ").as_str() {
            "" => format!("{id} is {done} already\n"),
            names => format!("{id} is now {done} in {}\n", visible(names)),
        })
    })
}

fn test(args: &TestArgs) -> anyhow::Result<()> {
    let outlets = args.outlets.check(args.allow_plaintext)?;
    ensure!(
        !outlets.is_empty(),
        "set --alert-webhook-url, --alert-slack-url-file or --otlp-url, as for the service"
    );
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let mut failures = Vec::new();
    for outlet in outlets {
        match runtime.block_on(outlet.test()) {
            Some(Ok(())) => files::print(&format!("{}: delivered\n", outlet.name()))?,
            Some(Err(error)) => failures.push(format!("{}: {error}", outlet.name())),
            None => {}
        }
    }
    if !failures.is_empty() {
        bail!("{}", failures.join("; "));
    }
    Ok(())
}
