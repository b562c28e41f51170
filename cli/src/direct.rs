//! For commands that work on the store itself, with the operator's access to it.

use anyhow::bail;
use runprint_store::Store;

use crate::services::backends::{DataDir, Database, DatabaseArgs};

#[derive(clap::Args)]
pub struct StoreArgs {
    #[command(flatten)]
    data_dir: DataDir,
    #[command(flatten)]
    database: DatabaseArgs,
    /// Allow a connection without TLS to PostgreSQL on another host
    #[arg(long)]
    allow_plaintext: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IfAbsent {
    Create,
    Fail,
}

impl StoreArgs {
    /// With no setting, it is the store that `runprint serve` would open here.
    pub fn with<T>(
        mut self,
        if_absent: IfAbsent,
        work: impl AsyncFnOnce(&Store) -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        self.data_dir.set_default();
        let database = self.database.check(&self.data_dir, self.allow_plaintext)?;
        if let Database::InDataDir(file) = &database
            && !database.may_exist()
        {
            let file = file.display();
            match if_absent {
                IfAbsent::Create => eprintln!("note: creating the store {file}"),
                IfAbsent::Fail => bail!("there is no store {file}: set --database or --data-dir"),
            }
        }
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let runtime = runtime.enable_all().build()?;
        runtime.block_on(async {
            let store = database.open().await?;
            let outcome = work(&store).await;
            let closed = store.close().await;
            outcome.and_then(|it| Ok(closed.map(|()| it)?))
        })
    }
}
