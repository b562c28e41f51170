//! Lets a job in on GitHub's word, by the OIDC token that GitHub gave it.

use std::time::{Duration, Instant};

use jsonwebtoken::{Algorithm, DecodingKey, Validation, jwk::JwkSet};
use runprint_model::v1::Grant;
use serde::Deserialize;
use tokio::sync::Mutex;
use tonic::Status;

use crate::refusal::refuse;

const TIMEOUT: Duration = Duration::from_secs(10);
/// Anybody can name a key that is unknown, and must not make us ask more often than this.
const LEAST_KEY_AGE: Duration = Duration::from_secs(10);
const MOST_KEY_AGE: Duration = Duration::from_hours(1);

/// Names change hands, so jobs are let in by ids alone.
pub struct OidcSettings {
    pub issuer: String,
    /// A token that was made for another server must be of no use here.
    pub audience: String,
    pub owner_ids: Vec<u64>,
    pub repository_ids: Vec<u64>,
}

pub struct Oidc {
    settings: OidcSettings,
    client: reqwest::Client,
    /// The issuer's, and when they were last asked for.
    keys: Mutex<(JwkSet, Option<Instant>)>,
}

/// GitHub writes its numbers as strings.
#[derive(Deserialize)]
struct Claims {
    repository: String,
    repository_id: String,
    repository_owner_id: String,
    run_id: String,
    check_run_id: Option<String>,
}

fn invalid(cause: impl std::fmt::Display) -> Status {
    let message = format!("the job's OIDC token is not valid here: {cause}");
    refuse("unauthenticated", Status::unauthenticated(message))
}

impl Oidc {
    pub fn new(settings: OidcSettings) -> reqwest::Result<Self> {
        Ok(Self {
            settings,
            client: reqwest::Client::builder().timeout(TIMEOUT).build()?,
            keys: Mutex::new((JwkSet { keys: Vec::new() }, None)),
        })
    }

    /// `None` if it is no signed token at all.
    pub(crate) async fn admit(&self, token: &str) -> Option<Result<Grant, Status>> {
        let key_id = jsonwebtoken::decode_header(token).ok()?.kid?;
        Some(
            self.key(&key_id)
                .await
                .and_then(|key| self.grant(token, &key)),
        )
    }

    fn grant(&self, token: &str, key: &DecodingKey) -> Result<Grant, Status> {
        let mut rules = Validation::new(Algorithm::RS256);
        rules.set_issuer(&[&self.settings.issuer]);
        rules.set_audience(&[&self.settings.audience]);
        rules.set_required_spec_claims(&["exp", "iss", "aud"]);
        rules.validate_nbf = true;
        let claims = jsonwebtoken::decode::<Claims>(token, key, &rules);
        let claims = claims.map_err(invalid)?.claims;
        let id = |text: &str| {
            text.parse::<std::num::NonZeroU64>()
                .map(u64::from)
                .map_err(invalid)
        };
        let (repository_id, owner_id) =
            (id(&claims.repository_id)?, id(&claims.repository_owner_id)?);
        if !self.settings.owner_ids.contains(&owner_id)
            && !self.settings.repository_ids.contains(&repository_id)
        {
            let message = format!(
                "neither the owner {owner_id} nor the repository {repository_id} may submit"
            );
            return Err(refuse("forbidden", Status::permission_denied(message)));
        }
        Ok(Grant {
            // No stored token's name has a colon.
            token_name: format!("oidc:{repository_id}"),
            repositories: vec![claims.repository.to_ascii_lowercase()],
            runners: Vec::new(),
            repository_id,
            run_id: id(&claims.run_id)?,
            github_job_id: claims.check_run_id.as_deref().map_or(Ok(0), id)?,
        })
    }

    async fn key(&self, id: &str) -> Result<DecodingKey, Status> {
        let (keys, asked_at) = &mut *self.keys.lock().await;
        let allowed = keys.find(id).map_or(LEAST_KEY_AGE, |_| MOST_KEY_AGE);
        if asked_at.is_none_or(|at| at.elapsed() > allowed) {
            *asked_at = Some(Instant::now());
            match self.fetch_keys().await {
                Ok(fresh) => *keys = fresh,
                Err(error) => tracing::warn!(%error, "cannot read the OIDC issuer's keys"),
            }
        }
        if keys.keys.is_empty() {
            let status = Status::unavailable("the OIDC issuer's keys cannot be read");
            return Err(refuse("tokens_unavailable", status));
        }
        let key = keys
            .find(id)
            .ok_or_else(|| invalid("the issuer has no such key"))?;
        DecodingKey::from_jwk(key).map_err(invalid)
    }

    async fn fetch_keys(&self) -> reqwest::Result<JwkSet> {
        let url = format!("{}/.well-known/jwks", self.settings.issuer);
        self.client
            .get(url)
            .send()
            .await?
            .error_for_status()?
            .json()
            .await
    }
}
