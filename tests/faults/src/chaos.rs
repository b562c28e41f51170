//! Which part is struck when. Moments are counted in jobs, so that on a machine of any speed
//! every fault falls while jobs flow.

use std::{
    collections::BTreeMap,
    sync::{
        Mutex,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
    thread,
    time::{Duration, Instant},
};

use rand::{Rng, SeedableRng, rngs::StdRng, seq::IndexedRandom};

use crate::lock::lock;

const POLL: Duration = Duration::from_millis(50);
/// How long no job may begin and no fault be mended.
const PATIENCE: Duration = Duration::from_mins(10);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Blow {
    Kill,
    FillDisk,
    Cut,
    AddPartition,
}

/// Something that can be struck. One thread keeps each, so its faults follow each other while
/// those of different parts overlap.
pub trait Part: Send {
    /// Parts of one kind share that kind's faults.
    fn kind(&self) -> &'static str;
    fn blows(&self) -> &'static [Blow];
    /// Strikes, calls `outage`, and mends what it did. `pick` is a random number.
    fn suffer(&mut self, blow: Blow, pick: usize, outage: &dyn Fn());
    /// Starts again whatever has ended, and says whether all of it is at work.
    fn tend(&mut self) -> bool;
}

#[derive(Debug, Clone, Copy)]
pub struct Fault {
    blow: Blow,
    /// It falls `delay` after so many jobs have begun.
    after_jobs: usize,
    delay: Duration,
    lasting: Duration,
    pick: usize,
}

/// For each part its faults in order: `rounds` of each blow on each kind of part.
pub fn schedule(parts: &[Box<dyn Part>], seed: u64, rounds: usize, jobs: usize) -> Vec<Vec<Fault>> {
    let mut targets = BTreeMap::<_, Vec<_>>::new();
    for (index, part) in parts.iter().enumerate() {
        for blow in part.blows() {
            targets.entry((part.kind(), *blow)).or_default().push(index);
        }
    }
    let (mut random, mut faults) = (StdRng::seed_from_u64(seed), vec![Vec::new(); parts.len()]);
    for ((_, blow), candidates) in targets {
        for _ in 0..rounds {
            let part = *candidates.choose(&mut random).expect("a part");
            faults[part].push(Fault {
                blow,
                after_jobs: random.random_range(1..jobs),
                delay: Duration::from_millis(random.random_range(0..2000)),
                lasting: Duration::from_millis(random.random_range(1500..6000)),
                pick: random.random_range(0..1000),
            });
        }
    }
    for own in &mut faults {
        own.sort_by_key(|fault| fault.after_jobs);
    }
    faults
}

/// What the threads of a run tell each other.
pub struct Progress {
    label: String,
    started_at: Instant,
    jobs_begun: AtomicUsize,
    /// When each fault that has not yet fallen is due.
    to_fall: Mutex<Vec<usize>>,
    unmended: AtomicUsize,
    is_over: AtomicBool,
}

/// Ends the run if its thread panics, so that no other waits in vain.
pub struct Watch<'a>(&'a Progress);

impl Drop for Watch<'_> {
    fn drop(&mut self) {
        if thread::panicking() {
            self.0.end();
        }
    }
}

impl Progress {
    pub fn new(label: String, faults: &[Vec<Fault>]) -> Self {
        let faults = faults.iter().flatten();
        let to_fall: Vec<_> = faults.map(|fault| fault.after_jobs).collect();
        Self {
            label,
            started_at: Instant::now(),
            jobs_begun: 0.into(),
            unmended: to_fall.len().into(),
            to_fall: to_fall.into(),
            is_over: false.into(),
        }
    }

    pub fn watch(&self) -> Watch<'_> {
        Watch(self)
    }

    pub fn say(&self, news: &str) {
        let seconds = self.started_at.elapsed().as_secs_f32();
        println!("{} {seconds:6.1}s  {news}", self.label);
    }

    pub fn end(&self) {
        self.is_over.store(true, SeqCst);
    }

    pub fn is_over(&self) -> bool {
        self.is_over.load(SeqCst)
    }

    fn wait_until(&self, mut holds: impl FnMut() -> bool) {
        let stage = || (self.jobs_begun.load(SeqCst), self.unmended.load(SeqCst));
        let (mut reached, mut reached_at) = (stage(), Instant::now());
        while !holds() {
            assert!(!self.is_over(), "another thread has failed");
            if stage() != reached {
                (reached, reached_at) = (stage(), Instant::now());
            }
            assert!(reached_at.elapsed() < PATIENCE, "the run is stuck");
            thread::sleep(POLL);
        }
    }

    /// Holds the next `count` jobs back until the faults that were due before them have fallen.
    pub fn begin_jobs(&self, count: usize) {
        self.wait_until(|| {
            let begun = self.jobs_begun.load(SeqCst);
            lock(&self.to_fall).iter().all(|due| due + count > begun)
        });
        self.jobs_begun.fetch_add(count, SeqCst);
    }

    pub fn wait_until_mended(&self) {
        self.wait_until(|| self.unmended.load(SeqCst) == 0);
    }

    /// Deals a part its faults, and keeps it running until the run is over.
    pub fn keep(&self, part: &mut dyn Part, faults: &[Fault]) {
        for fault in faults {
            self.wait_until(|| part.tend() && self.jobs_begun.load(SeqCst) >= fault.after_jobs);
            thread::sleep(fault.delay);
            let kind = part.kind();
            part.suffer(fault.blow, fault.pick, &|| {
                let Fault { blow, lasting, .. } = fault;
                let begun = self.jobs_begun.load(SeqCst);
                self.say(&format!("job {begun:3}: {blow:?} {kind} for {lasting:.1?}"));
                let mut to_fall = lock(&self.to_fall);
                let own = to_fall.iter().position(|due| *due == fault.after_jobs);
                to_fall.swap_remove(own.expect("the fault was due"));
                drop(to_fall);
                thread::sleep(*lasting);
            });
            self.unmended.fetch_sub(1, SeqCst);
        }
        while !self.is_over() {
            part.tend();
            thread::sleep(POLL * 4);
        }
    }
}
