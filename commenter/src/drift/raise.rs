//! From a cause to its alert.

use jiff::Timestamp;
use runprint_diff::Cause;
use runprint_model::{time::from_instant, v1::AlertedJob};
use runprint_store::{alerts::Raised, github::Judged};
use sha2::{Digest, Sha256};

use crate::{Commenter, Error};

impl Commenter {
    /// An alert's id is public, and is keyed so that it tells nothing of a masked host.
    pub(crate) async fn raised(
        &self,
        job: &Judged,
        at: Timestamp,
        causes: Vec<Cause>,
    ) -> Result<Vec<Raised>, Error> {
        if causes.is_empty() {
            return Ok(Vec::new());
        }
        let (_, key) = self.store.rules().await?.unwrap_or_default();
        let raised = |Cause {
                          key: cause,
                          deeds,
                          shown,
                      }| Raised {
            alert_id: hex::encode(
                &Sha256::new_with_prefix(&key).chain_update(cause).finalize()[..8],
            ),
            deeds: deeds.to_bytes(),
            job: AlertedJob {
                run: Some(job.run.clone()),
                profile_id: job.profile_id.clone(),
                time: Some(from_instant(at)),
                ..shown
            },
        };
        Ok(causes.into_iter().map(raised).collect())
    }
}
