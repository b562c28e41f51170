//! Artifacts, and the other things that only a workflow asks for.

use axum::{
    body::Bytes,
    http::{Request, Response},
};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::{
    api::{Call, Reply},
    shapes::time,
    state::State,
};

pub(crate) fn list(state: &mut State, call: &Call) -> Reply {
    let own = state.artifacts.iter().filter(|(_, it)| it.run == call.id());
    state.page(call, Some("artifacts"), &own.collect::<Vec<_>>(), |(id, it)| {
        let (url, made) = (format!("{}/blobs/{id}", state.url), time(it.created_at));
        json!({
            "id": id, "node_id": "A_k", "name": it.name, "size_in_bytes": it.zip.len(), "url": url,
            "archive_download_url": url, "expired": it.has_expired,
            "created_at": made, "updated_at": made, "expires_at": null,
        })
    })
}

pub(crate) fn download(state: &mut State, call: &Call) -> Reply {
    let id = call.path.rsplit('/').nth(1).and_then(|it| it.parse().ok());
    match id.and_then(|id| state.artifacts.get_key_value(&id)) {
        Some((_, it)) if it.has_expired => Reply::error(410, "Artifact has expired"),
        Some((id, _)) => Reply::empty(302).header("location", format!("{}/blobs/{id}", state.url)),
        None => Reply::not_found(),
    }
}

pub(crate) fn list_workflow_runs(state: &mut State, call: &Call) -> Reply {
    let until = call
        .query
        .get("created")
        .and_then(|it| it.strip_prefix("<=")?.parse::<Timestamp>().ok());
    let runs = state.runs.iter().rev().filter(|(_, run)| {
        run.repo == call.repo
            && run.path().rsplit('/').next() == Some(&call.subject)
            && call.admits("event", run.event)
            && call.admits("branch", &run.head_branch)
            && until.is_none_or(|until| run.created_at.as_second() <= until.as_second())
    });
    let ids: Vec<_> = runs.map(|(id, _)| *id).collect();
    state.page(call, Some("workflow_runs"), &ids, |id| state.run(*id))
}

pub(crate) fn list_check_runs(state: &mut State, call: &Call) -> Reply {
    let checks = state.check_runs.values();
    let own =
        checks.filter(|it| it.head_sha == call.subject && call.admits("check_name", &it.name));
    state.page(
        call,
        Some("check_runs"),
        &own.collect::<Vec<_>>(),
        |it| -> Value {
            let mut check = state.check_run(it.id);
            check["app"]["slug"] = json!(it.author.trim_end_matches("[bot]"));
            check
        },
    )
}

impl State {
    /// The storage that a download leads to, which is somebody else's.
    pub(crate) fn serve_blob(&mut self, request: &Request<Bytes>) -> Option<Response<Bytes>> {
        let id = request.uri().path().strip_prefix("/blobs/")?.parse().ok()?;
        if request.headers().contains_key("authorization") {
            self.violations
                .push("the token was sent to the artifacts' storage".to_owned());
        }
        Some(Response::new(self.artifacts.get(&id)?.zip.clone()))
    }
}
