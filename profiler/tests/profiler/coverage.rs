//! Whatever is dropped, delayed or restored, a search finds the planted host or declares a blind
//! spot that covers it.

use std::{path::PathBuf, time::Duration};

use rand::{Rng, SeedableRng, rngs::StdRng};
use runprint_eventlog::EventLog;
use runprint_model::{
    search::Criteria,
    time::milliseconds,
    v1::{BlindSpot, Coverage, Envelope, blind_spot::Kind},
};
use runprint_profiler::service::Settings;
use runprint_store::{DatabaseUrl, Store, back_up, restore, search::Scope};
use tokio::{
    task::{JoinSet, LocalSet},
    time::sleep,
};

use crate::{events::*, pipeline::*};

const SETTINGS: Settings = Settings {
    checkpoint_interval: BRIEF,
    ..PATIENT
};

struct World {
    pipeline: Pipeline,
    profiler: Option<Profiler>,
    /// For each job, between which times the log took its host.
    planted: Vec<[i64; 2]>,
    withheld: Vec<(u8, Envelope)>,
    backup: Option<PathBuf>,
    story: Vec<&'static str>,
}

fn now() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}

fn host(job: u8) -> String {
    format!("planted-{job}.test")
}

impl World {
    async fn new() -> Self {
        Self {
            pipeline: Pipeline::new().await,
            profiler: None,
            planted: Vec::new(),
            withheld: Vec::new(),
            backup: None,
            story: Vec::new(),
        }
    }

    /// The fourth batch has the host, and is never withheld.
    async fn run_job(&mut self, withhold: Option<usize>) {
        let number = u8::try_from(self.planted.len()).unwrap();
        let body = [
            identified(5),
            fork(3, SHELL),
            reach(3, &host(number)),
            exit(3),
        ];
        let mut batches = envelopes(&job(body), 2);
        self.withheld
            .extend(withhold.map(|index| (number, batches.remove(index))));
        let before = now();
        self.pipeline.send(number, &batches).await;
        self.planted.push([before, now()]);
    }

    fn start(&mut self) {
        self.profiler
            .get_or_insert_with(|| self.pipeline.start_with(SETTINGS));
    }

    async fn stop(&mut self, is_crash: bool) {
        match self.profiler.take() {
            Some(profiler) if is_crash => profiler.crash().await,
            Some(profiler) => profiler.stop().await,
            None => {}
        }
    }

    async fn act(&mut self, deed: &'static str, random: &mut StdRng) {
        let folder = self.pipeline.folder.path().to_owned();
        let (url, new) = (
            DatabaseUrl::sqlite(&folder.join("store")),
            folder.join(self.story.len().to_string()),
        );
        self.story.push(deed);
        match deed {
            "job" => self.run_job(None).await,
            "part of a job" => {
                self.run_job(Some([0, 2, 4][random.random_range(0..3)]))
                    .await;
            }
            "the rest" => {
                for (job, batch) in std::mem::take(&mut self.withheld) {
                    self.pipeline.send(job, &[batch]).await;
                }
            }
            "work" => {
                self.start();
                sleep(Duration::from_millis(random.random_range(0..1500))).await;
            }
            "stop" => self.stop(random.random()).await,
            "back up" => back_up(&url, self.backup.insert(new)).await.unwrap(),
            "restore" => {
                if let Some(backup) = self.backup.clone() {
                    self.stop(false).await;
                    self.pipeline.store.close().await.unwrap();
                    restore(&url, &backup).await.unwrap();
                    self.pipeline.store = Store::open(&url).await.unwrap();
                }
            }
            // As Kafka does, whatever has been read.
            "expire" => {
                self.stop(true).await;
                while self
                    .pipeline
                    .log
                    .expire(Duration::ZERO, u64::MAX >> 1)
                    .await
                    .unwrap()
                    > 0
                {}
            }
            _ => {
                self.stop(true).await;
                self.pipeline.log = EventLog::embedded(&new).await.unwrap();
            }
        }
    }

    async fn coverage(&self) -> Coverage {
        let criteria = Criteria::destination("*.test").unwrap();
        self.pipeline
            .store
            .coverage(&[Scope::default()], &criteria)
            .await
            .unwrap()
    }

    /// Returns how many hosts were found.
    async fn check(&self) -> usize {
        let (store, coverage, mut found) = (&self.pipeline.store, self.coverage().await, 0);
        for (job, [before, after]) in (0..).zip(&self.planted) {
            let is_open_or_incomplete = match store.job(id(job)).await.unwrap() {
                Some(stored) => !stored.complete,
                None => coverage.running_jobs > 0,
            };
            let criteria = Criteria::destination(&host(job)).unwrap();
            if !store
                .search(&Scope::default(), &criteria, None, 1)
                .await
                .unwrap()
                .items
                .is_empty()
            {
                found += 1;
                continue;
            }
            let is_declared = coverage.blind_spots.iter().any(|spot| match spot.kind() {
                Kind::RunningJobs | Kind::IncompleteJobs => is_open_or_incomplete,
                Kind::Backlog => milliseconds(spot.since) <= Some(*after),
                Kind::LostPeriod => {
                    milliseconds(spot.since) <= Some(*after)
                        && Some(*before) <= milliseconds(spot.until)
                }
                _ => false,
            });
            let is_too_new = milliseconds(coverage.folded_until) <= Some(*after);
            assert!(
                is_declared || is_too_new,
                "job {job} after {:?}: {coverage:#?}",
                self.story
            );
        }
        found
    }

    /// Until the store has all that the log still does.
    async fn catch_up(&mut self) -> Vec<Kind> {
        self.start();
        let asked_at = now();
        until(async || {
            let coverage = self.coverage().await;
            milliseconds(coverage.folded_until) > Some(asked_at)
                && coverage
                    .blind_spots
                    .iter()
                    .all(|it| it.kind() != Kind::Backlog)
        })
        .await;
        self.coverage()
            .await
            .blind_spots
            .iter()
            .map(BlindSpot::kind)
            .collect()
    }
}

#[tokio::test]
async fn a_search_finds_the_planted_host_or_declares_what_hides_it() {
    let deeds = "job,job,job,part of a job,the rest,work,work,work,stop,back up,back up,restore,restore,expire,new log";
    let (mut cases, here) = (JoinSet::new(), LocalSet::new());
    for seed in 0..24 {
        let case = async move {
            let (deeds, mut random) = (
                deeds.split(',').collect::<Vec<_>>(),
                StdRng::seed_from_u64(seed),
            );
            let mut world = World::new().await;
            // No store can miss a log that it has never heard of.
            world.catch_up().await;
            world.stop(false).await;
            for _ in 0..14 {
                world
                    .act(deeds[random.random_range(0..deeds.len())], &mut random)
                    .await;
                world.check().await;
            }
            world.catch_up().await;
            let found = world.check().await;
            world.stop(false).await;
            [found, world.planted.len() - found]
        };
        cases.spawn_local_on(case, &here);
    }
    let counts = here.run_until(cases.join_all()).await;
    let [found, hidden] = [0, 1].map(|side| counts.iter().map(|it| it[side]).sum::<usize>());
    assert!(
        found > 10 && hidden > 10,
        "{found} were found and {hidden} hidden"
    );
}

#[tokio::test]
async fn a_restore_and_the_expiry_of_what_is_stored_leave_no_blind_spot() {
    let (mut world, mut random) = (World::new().await, StdRng::seed_from_u64(0));
    for deeds in [
        ["job", "back up", "job"],
        ["restore", "job", "stop"],
        ["expire"; 3],
        ["stop", "job", "job"],
    ] {
        for deed in deeds {
            world.act(deed, &mut random).await;
        }
        assert_eq!(world.catch_up().await, [], "{:?}", world.story);
        assert_eq!(world.check().await, world.planted.len());
    }
    for deed in ["expire", "restore"] {
        world.act(deed, &mut random).await;
    }
    assert_eq!(world.catch_up().await, [Kind::LostPeriod]);
}
