//! As much of GitHub's job service as it takes to hand a runner one job and hear how it went.

use std::{
    net::Ipv4Addr,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use axum::{
    Json, Router,
    body::Bytes,
    extract::State,
    http::{StatusCode, Uri},
    response::{IntoResponse, Response},
};
use serde_json::{Map, Value, json};
use tokio::{net::TcpListener, runtime::Runtime, sync::Notify};

use super::{Job, job::Action};

const BLOB: &str = "/account/container/artifact";

/// What the runner has reported so far.
#[derive(Debug, Clone, Default)]
pub struct Report {
    /// Such as "succeeded". Empty until the job is complete.
    pub conclusion: String,
    /// The final number and name of each step.
    pub steps: Vec<(u64, String)>,
    /// The steps' output.
    pub log: String,
    pub step_summary: String,
    /// Each one's name and zip file, once it is final.
    pub artifacts: Vec<(String, Vec<u8>)>,
    uploaded: Vec<u8>,
}

pub(super) struct Service {
    pub url: String,
    pub report: Mutex<Report>,
    job: Job,
    message: Value,
    is_offered: AtomicBool,
    pub cancelled: Notify,
}

impl Service {
    pub fn start(runtime: &Runtime, job: &Job, address: Ipv4Addr) -> Arc<Self> {
        let listener = runtime
            .block_on(TcpListener::bind((address, 0)))
            .expect("bind");
        let url = format!(
            "http://{}/",
            listener.local_addr().expect("a bound address")
        );
        let (message, job) = (job.message(&url), job.clone());
        let service = Arc::new(Self {
            url,
            report: Mutex::default(),
            job,
            message,
            is_offered: AtomicBool::new(false),
            cancelled: Notify::new(),
        });
        runtime.spawn(
            axum::serve(
                listener,
                Router::new().fallback(respond).with_state(service.clone()),
            )
            .into_future(),
        );
        service
    }

    /// The files that make a runner of this name take its job here.
    pub fn registration(&self, name: &str) -> [(&'static str, String); 2] {
        let run = &self.job.identity;
        let settings = json!({
            "agentId": 1, "agentName": name, "poolId": 1, "workFolder": "_work",
            "ephemeral": true, "disableUpdate": true, "useV2Flow": true,
            "serverUrl": self.url, "serverUrlV2": self.url,
            "gitHubUrl": format!("{}/{}", run.server_url, run.repository),
        });
        let credentials = json!({ "scheme": "OAuthAccessToken", "data": { "token": "made-up" } });
        [
            (".runner", format!("\u{feff}{settings}")),
            (".credentials", credentials.to_string()),
        ]
    }

    fn resolved_actions(&self) -> Value {
        let resolve = |it: &Action| {
            let (name, archive) = (&it.repository, format!("{}{}", self.url, it.route()));
            let action = json!({
                "name": name, "resolved_name": name, "version": it.git_ref, "resolved_sha": it.commit,
                "tar_url": archive, "zip_url": archive,
            });
            (format!("{name}@{}", it.git_ref), action)
        };
        json!({ "actions": self.job.actions.iter().map(resolve).collect::<Map<_, _>>() })
    }

    fn hear(&self, uri: &Uri, body: &[u8]) {
        let mut report = self.report.lock().expect("the report");
        match uri.path() {
            // The client sends a small file as one block, and then the list of blocks.
            BLOB if !uri.query().unwrap_or_default().contains("blocklist") => {
                report.uploaded.extend(body);
            }
            path if path.ends_with("/FinalizeArtifact") => {
                let asked: Value = serde_json::from_slice(body).expect("the client sends JSON");
                let zip = std::mem::take(&mut report.uploaded);
                assert_eq!(asked["size"], zip.len().to_string());
                report
                    .artifacts
                    .push((asked["name"].as_str().expect("a name").to_owned(), zip));
            }
            "/log" => report.log += &String::from_utf8_lossy(body),
            "/summary" => report.step_summary += &String::from_utf8_lossy(body),
            "/completejob" => {
                let result: Value = serde_json::from_slice(body).expect("the runner sends JSON");
                let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
                let steps = result["stepResults"].as_array().into_iter().flatten();
                report.steps = steps
                    .map(|step| (step["number"].as_u64().unwrap_or(0), text(&step["name"])))
                    .collect();
                report.conclusion = text(&result["conclusion"]);
            }
            _ => {}
        }
    }
}

async fn respond(State(service): State<Arc<Service>>, uri: Uri, body: Bytes) -> Response {
    let (path, url) = (uri.path(), &service.url);
    service.hear(&uri, &body);
    if path == BLOB {
        return StatusCode::CREATED.into_response();
    }
    let mut actions = service.job.actions.iter();
    if let Some(Action { archive, .. }) = actions.find(|it| path[1..] == it.route()) {
        if service.job.is_cancelled_in_set_up {
            service.cancelled.notify_one();
            // The runner heeds it only once the archive has come.
            tokio::time::sleep(Duration::from_secs(5)).await;
        }
        return archive.clone().into_response();
    }
    let reply = match path.rsplit('/').next().unwrap_or_default() {
        "session" => json!({ "sessionId": uuid::Uuid::new_v4(), "ownerName": "rig" }),
        "message" if service.is_offered.swap(true, Ordering::Relaxed) => {
            let cancelled =
                tokio::time::timeout(Duration::from_secs(30), service.cancelled.notified());
            if cancelled.await.is_err() {
                return StatusCode::ACCEPTED.into_response();
            }
            let job = json!({ "jobId": service.message["jobId"], "timeout": "00:01:00" });
            json!({ "messageId": 2, "messageType": "JobCancellation", "body": job.to_string() })
        }
        "message" => {
            let pointer =
                json!({ "runner_request_id": service.message["jobId"], "run_service_url": url });
            json!({ "messageId": 1, "messageType": "RunnerJobRequest", "body": pointer.to_string() })
        }
        "acquirejob" => service.message.clone(),
        "CreateArtifact" => {
            json!({ "ok": true, "signed_upload_url": format!("{url}{}?sig=made-up", &BLOB[1..]) })
        }
        "FinalizeArtifact" => json!({ "ok": true, "artifact_id": "1" }),
        "renewjob" => json!({ "lockedUntil": "2099-01-01T00:00:00Z" }),
        "actions" => service.resolved_actions(),
        method if method.ends_with("SignedBlobURL") => json!({
            // Each step's log comes once on its own and once in the job's.
            "logs_url": format!("{url}{}", if method.contains("Job") { "log" } else { "discard" }),
            "summary_url": format!("{url}summary"),
            "blob_storage_type": "BLOB_STORAGE_TYPE_UNSPECIFIED",
            "soft_size_limit": 1 << 20,
        }),
        _ => json!({ "ok": true }),
    };
    Json(reply).into_response()
}
