//! Random histories of pull requests and of alerts, with webhooks and profiles that are dropped, repeated and
//! out of order, and a GitHub that fails now and then.
//!
//! `RUNPRINT_TEST_SEEDS=17..18` repeats one history.

mod alerts;
mod history;

use std::{
    collections::BTreeMap,
    env,
    sync::{
        Mutex,
        atomic::{AtomicU64, Ordering},
    },
    thread,
};

use history::History;

#[test]
fn every_history_ends_in_the_right_comment() {
    play_all(play_pull_request);
}

#[test]
fn no_history_loses_or_doubles_an_alert() {
    play_all(play_alerts);
}

fn play_all(play: fn(u64) -> String) {
    let seeds = env::var("RUNPRINT_TEST_SEEDS").unwrap_or_else(|_| "0..12".to_owned());
    let (first, end) = seeds.split_once("..").expect("seeds as FIRST..END");
    let (next, end) = (AtomicU64::new(first.parse().unwrap()), end.parse().unwrap());
    let endings = Mutex::new(BTreeMap::<String, u32>::new());
    let work = || {
        while let Some(seed) = Some(next.fetch_add(1, Ordering::Relaxed)).filter(|n| *n < end) {
            // A failure is reported under its thread's name.
            let thread = thread::Builder::new().name(format!("seed {seed}"));
            let ending = thread.spawn(move || play(seed)).unwrap().join();
            let ending = ending.unwrap_or_else(|_| "failed".to_owned());
            *endings.lock().unwrap().entry(ending).or_default() += 1;
        }
    };
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(work);
        }
    });
    let endings = endings.into_inner().unwrap();
    println!("{endings:?}");
    assert!(!endings.is_empty() && !endings.contains_key("failed"));
}

#[tokio::main(flavor = "current_thread", start_paused = true)]
async fn play_pull_request(seed: u64) -> String {
    let mut history = History::new(seed).await;
    history.play().await;
    format!("{:?}", history.check_ending().await)
}

#[tokio::main(flavor = "current_thread", start_paused = true)]
async fn play_alerts(seed: u64) -> String {
    format!("{} alerts", alerts::play(seed).await)
}
