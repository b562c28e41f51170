//! `runprint profile import`.

use std::{fmt::Write, path::PathBuf};

use anyhow::anyhow;
use runprint_model::text::visible_json;
use serde_json::{Value, json};

use crate::{
    direct::{IfAbsent, StoreArgs},
    files,
};

#[derive(clap::Args)]
pub struct Args {
    /// Profiles, ours or Garnet's; - is standard input. Nothing is stored unless all can be read
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    store: StoreArgs,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let sources = files::profiles(&args.files)?;
    for source in &sources {
        if source
            .profile
            .run
            .as_ref()
            .is_none_or(|run| run.repository.is_empty())
        {
            let name = &source.name;
            eprintln!("note: {name} names no repository, so only readers of all will find it");
        }
    }
    let sources = sources.into_iter().map(|it| (it.name, it.profile));
    let (names, profiles): (Vec<_>, Vec<_>) = sources.unzip();
    let imported = args.store.with(IfAbsent::Create, async |store| {
        let mut imported = Vec::new();
        for profile in profiles {
            let stored = store.import(profile).await;
            imported.push(stored.map_err(|error| anyhow!("{error}; importing again is safe"))?);
        }
        Ok(imported)
    })?;
    let outcomes = names.iter().zip(imported);
    if args.json {
        let describe = |(name, it): (_, runprint_store::search::Imported)| json!({"file": name, "id": it.id.to_string(), "new": it.is_new});
        let list: Value = outcomes.map(describe).collect();
        return files::print(&visible_json(&format!("{list:#}\n")));
    }
    let mut text = String::new();
    for (name, imported) in outcomes {
        let again = if imported.is_new {
            ""
        } else {
            " (imported before)"
        };
        let _ = writeln!(text, "{}  {name}{again}", imported.id);
    }
    files::print(&text)
}
