//! Signed deliveries of what happens, sent reliably or as GitHub sends them.

use axum::{body::Bytes, http::Request};
use rand::{Rng, SeedableRng, rngs::StdRng, seq::SliceRandom};
use ring::hmac;
use serde_json::{Value, json};

use crate::{
    FakeGitHub,
    repository::PERSON,
    state::{Pull, State},
};

#[derive(Debug, Clone)]
pub struct Delivery {
    pub event: &'static str,
    /// The same on a redelivery.
    pub id: u64,
    pub signature: String,
    pub body: Bytes,
}

impl Delivery {
    pub fn request(&self, url: &str) -> Request<Bytes> {
        let request = Request::post(url)
            .header("content-type", "application/json")
            .header("x-github-event", self.event)
            .header("x-github-delivery", self.id)
            .header("x-hub-signature-256", &self.signature);
        request.body(self.body.clone()).expect("a valid URL")
    }
}

#[derive(Default)]
pub(crate) struct Outbox {
    key: Option<hmac::Key>,
    pub url: Option<String>,
    waiting: Vec<Delivery>,
    chance: Option<StdRng>,
}

impl FakeGitHub {
    /// From now on, keeps a signed delivery of every event for [`Self::take_deliveries`].
    pub fn sign_webhooks(&self, secret: &str) {
        self.state().outbox.key = Some(hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()));
    }

    /// From now on, the server posts every event to `url`. Nothing is retried.
    pub fn send_webhooks(&self, url: &str, secret: &str) {
        self.sign_webhooks(secret);
        self.state().outbox.url = Some(url.to_owned());
    }

    /// From now on, deliveries are dropped, repeated, held back and shuffled.
    pub fn scramble_webhooks(&self, seed: u64) {
        self.state().outbox.chance = Some(StdRng::seed_from_u64(seed));
    }

    pub fn take_deliveries(&self) -> Vec<Delivery> {
        let outbox = &mut self.state().outbox;
        let waiting = std::mem::take(&mut outbox.waiting);
        let Some(chance) = &mut outbox.chance else {
            return waiting;
        };
        let mut sent = Vec::new();
        for delivery in waiting {
            match chance.random_range(0..5) {
                0 => {}
                1 => outbox.waiting.push(delivery),
                2 => {
                    outbox.waiting.push(delivery.clone());
                    sent.push(delivery);
                }
                _ => sent.push(delivery),
            }
        }
        sent.shuffle(chance);
        sent
    }
}

impl State {
    pub(crate) fn announce_pull(&mut self, before: &Pull, action: &str) {
        self.announce("pull_request", action, before.repo, |state| {
            let pull = &state.pulls[&before.id];
            let mut payload = json!({"number": pull.number, "pull_request": state.pull(pull)});
            if action == "synchronize" {
                payload["before"] = json!(before.head_sha);
                payload["after"] = json!(pull.head_sha);
            }
            payload
        });
    }

    pub(crate) fn announce_run(&mut self, id: u64, action: &str) {
        let payload = |state: &Self| json!({"workflow": null, "workflow_run": state.run(id)});
        self.announce("workflow_run", action, self.runs[&id].repo, payload);
    }

    pub(crate) fn announce_job(&mut self, id: u64, action: &str) {
        let repo = self.runs[&self.jobs[&id].run].repo;
        let payload = |state: &Self| json!({"workflow_job": state.job(id)});
        self.announce("workflow_job", action, repo, payload);
    }

    pub(crate) fn announce_recheck(&mut self, id: u64, repo: u64) {
        self.announce("check_run", "rerequested", repo, |state| {
            let mut check = state.check_run(id);
            check["check_suite"] = json!({"head_sha": check["head_sha"]});
            (check["external_id"], check["started_at"]) = (json!(""), json!(state.now()));
            json!({"check_run": check})
        });
    }

    pub(crate) fn announce_comment(&mut self, id: u64, action: &str, sender: &str) {
        let pull = self.comments[&id].pull;
        self.announce("issue_comment", action, self.pulls[&pull].repo, |state| {
            json!({
                "changes": {}, "comment": state.comment(id),
                "issue": state.issue(&state.pulls[&pull]), "sender": state.user(sender),
            })
        });
    }

    fn announce(
        &mut self,
        event: &'static str,
        action: &str,
        repo: u64,
        payload: impl FnOnce(&Self) -> Value,
    ) {
        let Some(key) = self.outbox.key.clone() else {
            return;
        };
        let mut payload = payload(self);
        payload["action"] = json!(action);
        payload["repository"] = self.repo(repo);
        if payload["sender"].is_null() {
            payload["sender"] = self.user(PERSON);
        }
        if let Some(installation) = self.installation(self.repos[&repo].owner()) {
            payload["installation"] = json!({"id": installation["id"], "node_id": "MDIz"});
        }
        if let Some(schemas) = self.schemas {
            let found = schemas.check_delivery(event, action, &payload);
            self.violations.extend(found);
        }
        let body = Bytes::from(serde_json::to_vec(&payload).expect("JSON"));
        let delivery = Delivery {
            event,
            id: self.next_id(),
            signature: format!("sha256={}", hex::encode(hmac::sign(&key, &body))),
            body,
        };
        self.outbox.waiting.push(delivery);
    }
}
