//! What a run has come to: in the ledger, in the store and on GitHub.

use std::{collections::BTreeMap, error::Error};

use runprint_fake_github::PullRequest;
use runprint_model::{batch, v1::Profile};
use runprint_store::Store;
use sqlx::{AnyConnection, Connection};

use crate::{
    alerts::Alerts,
    jobs::{Register, Workload},
    lock::lock,
    parts::spooled,
    tap::{Batches, Ledger},
    world::World,
};

#[derive(Debug, Clone)]
pub struct Outcome {
    /// All that the store has, by id.
    pub profiles: BTreeMap<String, Profile>,
    /// The bodies on each pull request.
    pub comments: Vec<Vec<String>>,
    pub(crate) alerts: Alerts,
    pub(crate) workload: Workload,
    pub(crate) ledger: Ledger,
    pub(crate) register: Register,
    pub(crate) batches_in_spools: usize,
}

impl Outcome {
    pub(crate) async fn gather(
        world: &World,
        workload: Workload,
        pulls: &[PullRequest],
    ) -> Result<Self, Box<dyn Error>> {
        let spools = world.state_folders.iter();
        let batches_in_spools = spools.map(|folder| spooled(folder).len()).sum();
        let ledger = lock(&world.ledger).clone();
        let store = Store::open(&world.database.parse()?).await?;
        let mut connection = AnyConnection::connect(&world.database).await?;
        let query = sqlx::query_scalar("SELECT id FROM profiles");
        let ids: Vec<String> = query.fetch_all(&mut connection).await?;
        connection.close().await?;
        let mut profiles = BTreeMap::new();
        for id in ids {
            let profile = store.profile(id.parse()?).await?;
            profiles.insert(id, profile.ok_or("a profile has vanished")?);
        }
        let bodies = |pull: &PullRequest| pull.comments().into_iter().map(|it| it.body).collect();
        Ok(Self {
            alerts: Alerts::gather(&store, &world.webhook).await?,
            profiles,
            comments: pulls.iter().map(bodies).collect(),
            workload,
            ledger,
            register: lock(&world.register).clone(),
            batches_in_spools,
        })
    }

    /// The profiles that claim to be of the job with this number.
    pub fn profiles_of(&self, number: usize) -> Vec<&Profile> {
        let is_its = |profile: &&Profile| {
            let id = profile.run.as_ref().map_or(0, |run| run.github_job_id);
            (self.register.begun.get(&id)).is_some_and(|(found, _)| *found == number)
        };
        self.profiles.values().filter(is_its).collect()
    }

    pub(crate) fn is_complete(&self, number: usize) -> bool {
        let captures = self.profiles_of(number).into_iter();
        let mut captures = captures.filter_map(|profile| profile.capture.as_ref());
        captures.any(|capture| capture.complete)
    }

    pub(crate) fn summary(&self) -> String {
        let batches = || self.ledger.acknowledged.values().flat_map(Batches::values);
        let events = batches().filter_map(|batch| batch::open(batch).ok());
        let events: usize = events.map(|batch| batch.events.len()).sum();
        let jobs = self.workload.jobs();
        let complete = (0..jobs).filter(|number| self.is_complete(*number)).count();
        let unnamed = (0..jobs).filter(|number| self.profiles_of(*number).is_empty());
        let unnamed = unnamed.count();
        format!(
            "{events} events in {} batches acknowledged, {} resent; of {jobs} jobs {complete} \
             complete, {} with a gap and {unnamed} not recorded, where killed agents excuse {}; \
             {} comments on {} pull requests; {}",
            batches().count(),
            self.ledger.resent,
            jobs - complete - unnamed,
            self.register.excused.len(),
            self.comments.iter().flatten().count(),
            self.comments.len(),
            self.alerts.summary(),
        )
    }
}
