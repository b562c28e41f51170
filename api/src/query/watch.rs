//! Profiles as they land. A watch follows the store, so any replica can serve or resume it.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use runprint_model::v1::{WatchProfilesRequest, WatchProfilesResponse};
use runprint_store::search::{Filter, Scope};
use tokio::{
    sync::OwnedSemaphorePermit,
    time::{Instant, sleep},
};
use tonic::Status;

use super::{Query, failure, paging::Tokens, request};
use crate::access::{Reader, Readers};

const POLL: Duration = Duration::from_millis(250);
const BATCH: u32 = 100;

pub struct Watch {
    query: Query,
    readers: Readers,
    reader: Reader,
    repository: String,
    filter: Filter,
    /// Every landing up to this one has been looked at.
    position: i64,
    ready: VecDeque<WatchProfilesResponse>,
    _place: OwnedSemaphorePermit,
}

fn tokens() -> Tokens {
    Tokens::of("WatchProfiles", &())
}

impl Query {
    pub async fn watch(
        &self,
        readers: &Readers,
        reader: &Reader,
        asked: WatchProfilesRequest,
    ) -> Result<Watch, Status> {
        let conditions = asked.filter.unwrap_or_default();
        let filter = request::filter(&conditions)?;
        let resumed = tokens().read::<i64>("resume_token", &asked.resume_token)?;
        self.repositories(reader, &conditions.repository).await?;
        let place = Arc::clone(&self.watches).try_acquire_owned();
        let place = place.map_err(|_| Status::resource_exhausted("too many watches are open"))?;
        let latest = self.store.settled_landing(0).await.map_err(failure)?;
        // After a restore from a backup, numbers that were given out are used again.
        let position = resumed.map_or(latest, |resumed| resumed.min(latest));
        let begun = WatchProfilesResponse {
            profile: None,
            resume_token: tokens().write(Some(position)),
        };
        Ok(Watch {
            query: self.clone(),
            readers: readers.clone(),
            reader: reader.clone(),
            repository: conditions.repository,
            filter,
            position,
            ready: [begun].into(),
            _place: place,
        })
    }

    async fn settled_landing(&self) -> Result<i64, Status> {
        let mut settled = self.settled.lock().await;
        if settled.1.is_none_or(|asked| asked.elapsed() >= POLL) {
            let latest = self.store.settled_landing(settled.0).await;
            *settled = (latest.map_err(failure)?, Some(Instant::now()));
        }
        Ok(settled.0)
    }
}

impl Watch {
    /// Fails once the reader's token is revoked.
    pub async fn next(&mut self) -> Result<WatchProfilesResponse, Status> {
        loop {
            if let Some(token) = self.reader.token_id() {
                self.reader = self.readers.resume(token).await?;
            }
            if let Some(response) = self.ready.pop_front() {
                return Ok(response);
            }
            let settled = self.query.settled_landing().await?;
            if settled > self.position {
                self.read_up_to(settled).await?;
            } else {
                sleep(POLL).await;
            }
        }
    }

    async fn read_up_to(&mut self, settled: i64) -> Result<(), Status> {
        let query = &self.query;
        let scope = Scope {
            repositories: query.repositories(&self.reader, &self.repository).await?,
            ..Scope::default()
        };
        let numbers = self.position.saturating_add(1)..=settled;
        let landings = query.store.landings(&scope, &self.filter, numbers, BATCH);
        let landings = query.in_turn(landings).await.map_err(failure)?;
        let last_of_full_batch = landings.get(BATCH as usize - 1);
        self.position = last_of_full_batch.map_or(settled, |landing| landing.number);
        let responses = landings.into_iter().map(|landing| WatchProfilesResponse {
            profile: Some(landing.profile),
            resume_token: tokens().write(Some(landing.number)),
        });
        self.ready.extend(responses);
        Ok(())
    }
}
