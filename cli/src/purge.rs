//! `runprint profile purge`.

use std::process::ExitCode;

use anyhow::{Context, anyhow};
use runprint_model::ProfileId;

use crate::{
    direct::{IfAbsent, StoreArgs},
    files,
};

#[derive(clap::Args)]
pub struct Args {
    /// The profiles' ids. Nothing is purged unless all are found
    #[arg(required = true, value_name = "ID")]
    ids: Vec<ProfileId>,
    #[command(flatten)]
    store: StoreArgs,
}

pub fn run(Args { ids, store }: Args) -> anyhow::Result<ExitCode> {
    store.with(IfAbsent::Fail, async |store| {
        let mut jobs = Vec::new();
        for id in ids {
            let job = store.job(id).await.map_err(|error| anyhow!("{error}"))?;
            jobs.push(job.with_context(|| format!("there is no profile {id}"))?);
        }
        for job in jobs {
            let purged = store.purge(&job).await;
            purged.map_err(|error| anyhow!("cannot purge {}: {error}", job.id))?;
            files::print(&format!("purged {}\n", job.id))?;
        }
        Ok(())
    })?;
    eprintln!(
        "The events stay in the event log until they expire, and in backups. \
         GitHub keeps a comment's earlier versions until it is deleted."
    );
    Ok(ExitCode::SUCCESS)
}
