//! `runprint pr`: walkthroughs. Nothing here opens an editor or asks a question.

mod connection;
mod hook;

use std::{
    io::{self, IsTerminal},
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, bail};
use runprint_model::{
    text::{counted, visible},
    v1::{
        ApplyWalkthroughRequest, GetWalkthroughRequest, ScaffoldWalkthroughRequest,
        apply_walkthrough_request::{Document, Part, Upload},
    },
};
use runprint_walkthrough::{attachment_paths, limits};

use self::connection::Connection;
use crate::files;

#[derive(clap::Subcommand)]
pub enum Command {
    Explain(Box<Explain>),
    #[command(subcommand)]
    Hook(hook::Command),
}

/// Print a walkthrough to fill in, from the diff or from the previous revision's
#[derive(clap::Args)]
#[command(
    subcommand_negates_reqs = true,
    args_conflicts_with_subcommands = true,
    after_help = "Fill it in, then: runprint pr explain apply N -f FILE\n\
                  The schema: runprint docs walkthrough"
)]
pub struct Explain {
    /// The pull request
    #[arg(value_name = "N", value_parser = number, required = true)]
    number: Option<u64>,
    /// Start from the diff even if there is a walkthrough
    #[arg(long)]
    fresh: bool,
    #[command(subcommand)]
    command: Option<Step>,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Subcommand)]
enum Step {
    /// Validate a walkthrough and store it, with its attachments
    #[command(after_help = "Exit codes: 0 stored, 1 the document has problems, 2 anything else")]
    Apply(Apply),
    /// Print the stored walkthrough, what it leaves unaccounted for, and its threads
    Show(Show),
}

#[derive(clap::Args)]
struct Apply {
    /// The pull request
    #[arg(value_name = "N", value_parser = number)]
    number: u64,
    /// The walkthrough; - is standard input
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    file: PathBuf,
    /// Only validate
    #[arg(long)]
    dry_run: bool,
    /// Print the outcome as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
struct Show {
    /// The pull request
    #[arg(value_name = "N", value_parser = number)]
    number: u64,
    /// An earlier head, or the start of its id [default: the one that was explained last]
    #[arg(long, value_name = "SHA")]
    revision: Option<String>,
    /// Print the document alone, as it can be applied again
    #[arg(long, conflicts_with = "json")]
    yaml: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

/// Reference text that is part of the program
#[derive(clap::Subcommand)]
pub enum Docs {
    /// Print the schema of a walkthrough
    Walkthrough,
    /// Print the licences of the grammars that colour code on the pages
    Grammars,
}

fn number(text: &str) -> Result<u64, &'static str> {
    let number = text.trim_start_matches('#').parse().ok();
    number
        .filter(|number| *number > 0)
        .ok_or("expected a pull request's number")
}

pub fn docs(topic: &Docs) -> anyhow::Result<ExitCode> {
    match topic {
        Docs::Walkthrough => files::print(runprint_walkthrough::SCHEMA)?,
        Docs::Grammars => files::print(&runprint_api::walkthrough::grammar_notices())?,
    }
    Ok(ExitCode::SUCCESS)
}

pub fn run(command: Command) -> anyhow::Result<ExitCode> {
    let explain = match command {
        Command::Hook(command) => return hook::run(&command),
        Command::Explain(explain) => explain,
    };
    let text = match (&explain.command, explain.number) {
        (Some(Step::Apply(args)), _) => return apply(args),
        (Some(Step::Show(args)), _) => show(args)?,
        (None, number) => {
            let asked = ScaffoldWalkthroughRequest {
                repository: explain.connection.repository()?,
                pull_request: number.unwrap_or_default(),
                fresh: explain.fresh,
            };
            let call = async |mut stub: connection::Stub| stub.scaffold_walkthrough(asked).await;
            explain.connection.call(call)?.yaml
        }
    };
    files::print(&text)?;
    Ok(ExitCode::SUCCESS)
}

fn show(args: &Show) -> anyhow::Result<String> {
    let asked = GetWalkthroughRequest {
        repository: args.connection.repository()?,
        pull_request: args.number,
        revision: args.revision.clone().unwrap_or_default(),
    };
    let answer = args
        .connection
        .call(async |mut stub| stub.get_walkthrough(asked).await)?;
    let report = answer.report.context("the service sent no walkthrough")?;
    Ok(match (args.yaml, args.json) {
        (true, _) => report.yaml,
        (_, true) => report.json,
        _ => report.text,
    })
}

fn apply(args: &Apply) -> anyhow::Result<ExitCode> {
    if args.file == Path::new("-") && io::stdin().is_terminal() {
        bail!("give the walkthrough with -f FILE, or pipe it in");
    }
    let yaml = files::read(&args.file, limits::DOCUMENT_BYTES)?;
    let folder = args.file.parent().unwrap_or(Path::new(""));
    let uploads = attachment_paths(&yaml)
        .into_iter()
        .map(|path| upload(folder, path));
    let document = Document {
        repository: args.connection.repository()?,
        pull_request: args.number,
        yaml,
        dry_run: args.dry_run,
    };
    let parts = [Part::Document(document)]
        .into_iter()
        .chain(uploads.map(Part::Upload));
    let parts: Vec<_> = parts
        .map(|part| ApplyWalkthroughRequest { part: Some(part) })
        .collect();
    let call =
        async |mut stub: connection::Stub| stub.apply_walkthrough(tokio_stream::iter(parts)).await;
    let answer = args.connection.call(call)?;
    let is_valid = answer.problems.is_empty();
    let report = answer.report.unwrap_or_default();
    if args.json {
        let problems = answer.problems.iter();
        let problems =
            problems.map(|it| serde_json::json!({"line": it.line, "message": it.message}));
        let outcome = serde_json::json!({
            "stored": is_valid && !args.dry_run,
            "problems": problems.collect::<Vec<_>>(),
            "walkthrough": report.json.parse::<serde_json::Value>().ok(),
        });
        files::print(&format!("{outcome:#}\n"))?;
    } else if is_valid {
        let done = if args.dry_run {
            "Valid, and not stored:"
        } else {
            "Stored"
        };
        let (head, brief) = (visible(&report.head_sha), report.brief);
        let url = format!("{}\n", visible(&report.url));
        files::print(&format!(
            "{done} the walkthrough of {head:.7}\n{}{brief}",
            url.trim_start()
        ))?;
    } else {
        let name = files::name(&args.file);
        for problem in &answer.problems {
            eprintln!("{name}:{}: {}", problem.line, visible(&problem.message));
        }
        eprintln!(
            "error: {}; nothing was stored",
            counted(answer.problems.len(), "problem")
        );
    }
    Ok(ExitCode::from(u8::from(!is_valid)))
}

/// One that cannot be read is sent as such, to be listed with the document's other problems.
fn upload(folder: &Path, path: String) -> Upload {
    let folder = Path::new(".").join(folder);
    let file = folder.join(&path);
    // The document may be another's, and what it attaches is published.
    let places = file.canonicalize().ok().zip(folder.canonicalize().ok());
    let is_outside = places.is_some_and(|(file, folder)| !file.starts_with(folder));
    let content = match file.metadata() {
        _ if is_outside => Err("it is outside the document's folder: copy it there".to_owned()),
        // A pipe or a device might never end.
        Ok(metadata) if !metadata.is_file() => Err("it is no plain file".to_owned()),
        _ => files::read(&file, limits::ATTACHMENT_BYTES).map_err(|it| it.root_cause().to_string()),
    };
    match content {
        Ok(content) => Upload {
            path,
            content,
            error: String::new(),
        },
        Err(error) => Upload {
            path,
            content: Vec::new(),
            error,
        },
    }
}
