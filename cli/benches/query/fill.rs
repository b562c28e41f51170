//! Fills the database: a few thousand profiles by sealing them, and the rest as their copies.

use std::{
    io::Write,
    process::Stdio,
    time::{Duration, Instant},
};

use runprint_rig::postgres::Postgres;
use runprint_store::Store;

use crate::fleet::{self, DAY, JOBS_PER_REPOSITORY, VARIANTS};

pub const RARE_HOSTS: u32 = 200;
const PROFILES_PER_REPOSITORY: u32 = 5000;

pub fn rare_host(number: u32) -> String {
    format!("collect.evil-{}.test", number % RARE_HOSTS)
}

/// Returns the rows, a line each.
pub fn psql(url: &str, sql: &str) -> String {
    let mut psql = Postgres::client("psql");
    psql.args([url, "-qAt", "-v", "ON_ERROR_STOP=1"]);
    let mut psql = psql
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    psql.stdin
        .take()
        .unwrap()
        .write_all(sql.as_bytes())
        .unwrap();
    let output = psql.wait_with_output().unwrap();
    assert!(output.status.success(), "psql failed");
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

/// Returns how long the last profiles each took to seal.
pub async fn fill(url: &str, store: &Store, profiles: u32) -> Vec<Duration> {
    let kinds = profiles.div_ceil(PROFILES_PER_REPOSITORY) * JOBS_PER_REPOSITORY;
    let (originals, now) = (kinds * VARIANTS, fleet::now());
    eprintln!("sealing {originals} profiles");
    for serial in 0..originals {
        let profile = fleet::profile(serial / VARIANTS, serial, now - 366 * DAY, None);
        store.put_profile(&profile).await.unwrap();
    }
    let copies = profiles - originals - RARE_HOSTS;
    eprintln!("making {copies} copies");
    psql(
        url,
        &include_str!("multiply.sql").replace("{copies}", &copies.to_string()),
    );
    psql(url, "VACUUM ANALYZE; CHECKPOINT");

    let mut sealing = Vec::new();
    for number in 0..RARE_HOSTS {
        let (ended, host) = (now - i64::from(number + 1) * DAY, rare_host(number));
        let profile = fleet::profile(number * 7 % kinds, originals + number, ended, Some(&host));
        let started = Instant::now();
        store.put_profile(&profile).await.unwrap();
        sealing.push(started.elapsed());
    }
    sealing
}
