//! `runprint init`.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, anyhow, ensure};
use runprint_commenter::workflows::{Action, FOLDER, REPORTING_FILE, add_action, reporting};
use runprint_model::text::visible;

use crate::files;

/// Add Runprint's action to each job of this repository, and write the workflow that reports
#[derive(clap::Args)]
pub struct Args {
    /// The action, as the release's notes name it
    #[arg(value_name = "OWNER/runprint/action@COMMIT")]
    action: Action,
}

fn read(path: &Path) -> anyhow::Result<String> {
    fs::read_to_string(path).with_context(|| files::name(path))
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let listed = fs::read_dir(FOLDER).and_then(|all| all.map(|it| Ok(it?.path())).collect());
    let mut paths: Vec<PathBuf> =
        listed.with_context(|| format!("cannot read {FOLDER}: run this at a repository's top"))?;
    let own = Path::new(FOLDER).join(REPORTING_FILE);
    paths.retain(|it| *it != own && it.extension().is_some_and(|it| it == "yml" || it == "yaml"));
    paths.sort();

    // Nothing is written until every file has been understood.
    let (mut names, mut changes, mut remarks) = (BTreeSet::new(), Vec::new(), Vec::new());
    for path in paths {
        let (text, shown) = (read(&path)?, files::name(&path));
        let edited = add_action(
            &path.file_name().unwrap_or_default().to_string_lossy(),
            &text,
            &args.action,
        );
        let edited = edited.map_err(|cause| anyhow!("{shown}: {cause}"))?;
        remarks.extend(
            edited
                .remarks
                .iter()
                .map(|it| format!("{shown}: {}\n", visible(it))),
        );
        names.extend(edited.name);
        changes.extend((edited.text != text).then_some((path, edited.text)));
    }
    ensure!(!names.is_empty(), "{FOLDER} has no workflow to record");
    let (existing, shown) = (
        own.exists().then(|| read(&own)).transpose()?,
        files::name(&own),
    );
    let text = reporting(existing.as_deref(), &names, &args.action);
    let text = text.map_err(|cause| anyhow!("{shown}: {}", visible(&cause)))?;
    if existing.as_ref() != Some(&text) {
        remarks.push(format!(
            "{shown}: written. It reports once it is on the default branch\n"
        ));
        changes.push((own, text));
    }
    if changes.is_empty() {
        remarks.push("Nothing had to change.\n".to_owned());
    }
    for (path, text) in changes {
        fs::write(&path, text).with_context(|| format!("cannot write {}", files::name(&path)))?;
    }
    files::print(&remarks.concat())?;
    Ok(ExitCode::SUCCESS)
}
