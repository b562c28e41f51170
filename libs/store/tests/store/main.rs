//! One suite for both databases.

use runprint_rig::{net, postgres::Postgres};
use runprint_store::DatabaseUrl;

/// Runs each `async fn name(url: DatabaseUrl)` of the module on an empty database of either kind.
macro_rules! both {
    ($($name:ident),* $(,)?) => {
        mod sqlite {
            $(#[test] fn $name() { crate::on_sqlite(super::$name) })*
        }
        mod postgres {
            $(#[test] fn $name() { crate::on_postgres(super::$name) })*
        }
    };
}

mod checkpoints;
mod github;
mod jobs;
mod pages;
mod purge;
mod retention;
mod rules;
mod search;
mod tokens;
mod walkthroughs;

fn on_sqlite(test: impl AsyncFnOnce(DatabaseUrl)) {
    let folder = tempfile::tempdir().unwrap();
    block_on(test(DatabaseUrl::sqlite(&folder.path().join("a ?#%é.db"))));
}

fn on_postgres(test: impl AsyncFnOnce(DatabaseUrl)) {
    net::isolate();
    let postgres = Postgres::start();
    block_on(test(postgres.url().parse().unwrap()));
}

fn block_on(test: impl Future<Output = ()>) {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    builder.enable_all().build().unwrap().block_on(test);
}
