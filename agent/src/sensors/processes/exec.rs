//! Puts an exec together from its record and those that the kernel sends ahead of it.

use std::collections::BTreeMap;

use runprint_model::text;

use super::{environment::Environment, packages};
use crate::{
    kernel::abi::{self, RingRecord},
    wiped::Wiped,
};

/// One for each exec in progress; more means that their execs were lost.
const MAX_PRELUDES: usize = 256;

pub struct Exec<'a> {
    pub record: &'a RingRecord,
    pub program: &'a [u8],
    /// Empty unless the kernel sent it.
    pub environment: Environment,
    /// Leaf first: the cgroup of a job's or container's first process, else the working directory.
    pub path: Vec<String>,
}

#[derive(Default)]
struct Prelude {
    unit: u64,
    environment: Wiped,
    path: Vec<String>,
}

pub struct Preludes {
    variables: Vec<&'static str>,
    /// By the exec's stamp and tgid.
    waiting: BTreeMap<(u64, u32), Prelude>,
}

impl Preludes {
    /// Of an environment it keeps `variables`, and those that mark a package's script.
    pub fn new(variables: &[&'static str]) -> Self {
        Self {
            variables: [variables, &packages::VARIABLES].concat(),
            waiting: BTreeMap::new(),
        }
    }

    pub fn add(&mut self, record: &RingRecord, data: &[u8]) {
        let actor = record.actor;
        let prelude = self.waiting.entry((actor.stamp, actor.tgid)).or_default();
        prelude.unit = actor.unit;
        if record.kind == abi::EVENT_ENVIRONMENT {
            prelude.environment.append(data);
        } else {
            prelude.path = abi::names(data).map(text::from_job).collect();
        }
        if self.waiting.len() > MAX_PRELUDES {
            self.waiting.pop_first();
        }
    }

    pub fn complete<'a>(&mut self, record: &'a RingRecord, data: &'a [u8]) -> Exec<'a> {
        let prelude = self
            .waiting
            .remove(&(record.actor.stamp, record.actor.tgid));
        let is_whole = record.has(abi::FLAG_WHOLE_ENVIRONMENT) && prelude.is_some();
        let Prelude {
            environment, path, ..
        } = prelude.unwrap_or_default();
        Exec {
            record,
            program: abi::names(data).next().unwrap_or_default(),
            environment: Environment::filter(&self.variables, &environment, is_whole),
            path,
        }
    }

    pub fn forget_before(&mut self, time: u64) {
        self.waiting.retain(|(stamp, _), _| *stamp > time);
    }

    /// The units that have an exec in progress.
    pub fn units(&self) -> impl Iterator<Item = u64> {
        self.waiting.values().map(|prelude| prelude.unit)
    }
}
