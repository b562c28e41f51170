//! The issuer of jobs' OIDC tokens, where Enterprise Server has it.

use std::collections::BTreeMap;

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use ring::{
    rand::SystemRandom,
    signature::{RSA_PKCS1_SHA256, RsaPublicKeyComponents},
};
use serde_json::{Value, json};

use crate::{FakeGitHub, api::Reply, auth::KEY_PAIR, state::State};

const PATH: &str = "/_services/token";
/// Of every repository's owner.
pub const OWNER_ID: u64 = 77;

impl FakeGitHub {
    pub fn oidc_issuer(&self) -> String {
        self.url() + PATH
    }

    /// A token for the job, whose claims `change` may spoil.
    pub fn oidc_token(&self, job: u64, audience: &str, change: impl FnOnce(&mut Value)) -> String {
        let mut claims = self.state().oidc_claims(job, audience);
        change(&mut claims);
        signed(&claims)
    }
}

fn signed(claims: &Value) -> String {
    let header = json!({"alg": "RS256", "typ": "JWT", "kid": "only"});
    let text = [&header, claims]
        .map(|it| URL_SAFE_NO_PAD.encode(it.to_string()))
        .join(".");
    let mut signature = vec![0; KEY_PAIR.public().modulus_len()];
    let done = KEY_PAIR.sign(
        &RSA_PKCS1_SHA256,
        &SystemRandom::new(),
        text.as_bytes(),
        &mut signature,
    );
    done.expect("sign a token");
    format!("{text}.{}", URL_SAFE_NO_PAD.encode(signature))
}

impl State {
    fn oidc_claims(&self, job: u64, audience: &str) -> Value {
        let (run, now) = (self.jobs[&job].run, self.now().as_second());
        let repo = self.runs[&run].repo;
        json!({
            "iss": self.url.clone() + PATH, "aud": audience, "nbf": now - 600, "exp": now + 300,
            "repository": self.repos[&repo].name, "repository_id": repo.to_string(),
            "repository_owner_id": OWNER_ID.to_string(), "run_id": run.to_string(),
            "check_run_id": job.to_string(),
        })
    }

    /// A job asks at `ISSUER?job=ID`.
    pub(crate) fn serve_oidc(&self, path: &str, query: &BTreeMap<String, String>) -> Option<Reply> {
        let body = if path.strip_prefix(PATH)? == "/.well-known/jwks" {
            let key = RsaPublicKeyComponents::<Vec<u8>>::from(KEY_PAIR.public());
            let [n, e] = [key.n, key.e].map(|it| URL_SAFE_NO_PAD.encode(it));
            json!({"keys": [{"kty": "RSA", "alg": "RS256", "use": "sig", "kid": "only", "n": n, "e": e}]})
        } else {
            json!({"value": signed(&self.oidc_claims(query.get("job")?.parse().ok()?, query.get("audience")?))})
        };
        Some(Reply::json(200, body))
    }
}
