//! The operations that the fake offers.

use std::{cmp::Reverse, collections::BTreeMap};

use serde_json::{Value, json};

use crate::{
    CheckRun,
    api::{Call, Reply},
    artifacts,
    auth::PRIVATE_KEY,
    people,
    repository::MAIN,
    state::{Pull, State},
};

/// The lower of the two limits that are reported for a comment, in bytes.
const COMMENT_LIMIT: usize = 65_536;

#[derive(Clone, Copy)]
pub(crate) enum Access {
    Anyone,
    App,
    User,
    Needs(&'static str, &'static str),
}

pub(crate) struct Route {
    pub method: &'static str,
    pub path: &'static str,
    pub operation: &'static str,
    pub access: Access,
    pub handler: fn(&mut State, &Call) -> Reply,
}

impl Route {
    pub fn parameters(&self, path: &str) -> Option<Vec<String>> {
        let mut given = path.split('/');
        let mut parameters = Vec::new();
        for expected in self.path.split('/') {
            match expected {
                "{path}" => parameters.push(given.by_ref().collect::<Vec<_>>().join("/")),
                _ if expected.starts_with('{') => parameters.push(given.next()?.to_owned()),
                _ if given.next()? == expected => {}
                _ => return None,
            }
        }
        given.next().is_none().then_some(parameters)
    }
}

macro_rules! routes {
    ($($method:literal $path:literal $operation:literal $access:expr => $handler:expr;)*) => {
        &[$(Route {
            method: $method, path: $path, operation: $operation, access: $access, handler: $handler,
        }),*]
    };
}

pub(crate) static ROUTES: &[Route] = routes! {
    "GET" "/user" "users/get-authenticated"
        Access::User => people::get_user;
    "GET" "/repos/{owner}/{repo}" "repos/get"
        Access::Anyone => people::get_repository;
    "GET" "/repos/{owner}/{repo}/collaborators/{username}/permission"
        "repos/get-collaborator-permission-level"
        Access::Needs("metadata", "read") => people::get_permission;
    "GET" "/app" "apps/get-authenticated"
        Access::App => |state, _| Reply::json(200, state.app());
    "POST" "/app-manifests/{code}/conversions" "apps/create-from-manifest"
        Access::Anyone => convert_manifest;
    "GET" "/app/installations" "apps/list-installations"
        Access::App => list_installations;
    "POST" "/app/installations/{installation_id}/access_tokens"
        "apps/create-installation-access-token"
        Access::App => |state, call| state.issue_token(call.subject.parse().unwrap_or(0));
    "GET" "/repos/{owner}/{repo}/installation" "apps/get-repo-installation"
        Access::App => get_installation;
    "GET" "/repos/{owner}/{repo}/pulls" "pulls/list"
        Access::Needs("pull_requests", "read") => list_pulls;
    "GET" "/repos/{owner}/{repo}/pulls/{pull_number}" "pulls/get"
        Access::Needs("pull_requests", "read") => get_pull;
    "GET" "/repos/{owner}/{repo}/pulls/{pull_number}/files" "pulls/list-files"
        Access::Needs("pull_requests", "read") => crate::history::list_files;
    "GET" "/repos/{owner}/{repo}/actions/runs" "actions/list-workflow-runs-for-repo"
        Access::Needs("actions", "read") => list_runs;
    "GET" "/repos/{owner}/{repo}/actions/runs/{run_id}" "actions/get-workflow-run"
        Access::Needs("actions", "read") => get_run;
    "GET" "/repos/{owner}/{repo}/actions/runs/{run_id}/jobs" "actions/list-jobs-for-workflow-run"
        Access::Needs("actions", "read") => list_jobs;
    "GET" "/repos/{owner}/{repo}/actions/runs/{run_id}/artifacts" "actions/list-workflow-run-artifacts"
        Access::Needs("actions", "read") => artifacts::list;
    "GET" "/repos/{owner}/{repo}/actions/artifacts/{artifact_id}/{archive_format}" "actions/download-artifact"
        Access::Needs("actions", "read") => artifacts::download;
    "GET" "/repos/{owner}/{repo}/actions/workflows/{workflow_id}/runs" "actions/list-workflow-runs"
        Access::Needs("actions", "read") => artifacts::list_workflow_runs;
    "GET" "/repos/{owner}/{repo}/commits/{ref}/check-runs" "checks/list-for-ref"
        Access::Needs("checks", "read") => artifacts::list_check_runs;
    "GET" "/repos/{owner}/{repo}/issues/{issue_number}/comments" "issues/list-comments"
        Access::Needs("pull_requests", "read") => list_comments;
    "POST" "/repos/{owner}/{repo}/issues/{issue_number}/comments" "issues/create-comment"
        Access::Needs("pull_requests", "write") => create_comment;
    "GET" "/repos/{owner}/{repo}/issues/comments/{comment_id}" "issues/get-comment"
        Access::Needs("pull_requests", "read") => get_comment;
    "PATCH" "/repos/{owner}/{repo}/issues/comments/{comment_id}" "issues/update-comment"
        Access::Needs("pull_requests", "write") => update_comment;
    "DELETE" "/repos/{owner}/{repo}/issues/comments/{comment_id}" "issues/delete-comment"
        Access::Needs("pull_requests", "write") => delete_comment;
    "GET" "/repos/{owner}/{repo}/contents/{path}" "repos/get-content"
        Access::Needs("contents", "read") => get_content;
    "POST" "/repos/{owner}/{repo}/check-runs" "checks/create"
        Access::Needs("checks", "write") => create_check_run;
    "PATCH" "/repos/{owner}/{repo}/check-runs/{check_run_id}" "checks/update"
        Access::Needs("checks", "write") => |state, call| set_check_run(state, call, call.id(), 200);
};

impl State {
    /// The web page on which a person accepts a manifest, and is sent back with a code.
    pub(crate) fn accept_manifest(
        &mut self,
        query: &BTreeMap<String, String>,
        form: &BTreeMap<String, String>,
    ) -> Reply {
        let text = form.get("manifest").map_or("", String::as_str);
        let manifest: Value = serde_json::from_str(text).unwrap_or_default();
        let (Some(back), Some(_)) = (manifest["redirect_url"].as_str(), manifest["url"].as_str())
        else {
            return Reply::error(422, "The manifest lacks url or redirect_url");
        };
        let code = self.next_sha();
        let state = query.get("state").map_or("", String::as_str);
        let location = format!("{back}?code={code}&state={state}");
        self.accounts.manifests.insert(code, manifest);
        Reply::empty(302).header("location", location)
    }
}

fn convert_manifest(state: &mut State, call: &Call) -> Reply {
    let Some(manifest) = state.accounts.manifests.remove(&call.subject) else {
        return Reply::not_found();
    };
    let accounts = &mut state.accounts;
    let (permissions, events) = (
        &manifest["default_permissions"],
        &manifest["default_events"],
    );
    accounts.permissions = serde_json::from_value(permissions.clone()).unwrap_or_default();
    accounts.events = serde_json::from_value(events.clone()).unwrap_or_default();
    let hooked = manifest["hook_attributes"]["url"].is_string();
    let mut app = state.app();
    app["client_id"] = json!(people::CLIENT_ID);
    app["client_secret"] = json!(people::CLIENT_SECRET);
    let callbacks = serde_json::from_value(manifest["callback_urls"].clone());
    state.people.callbacks = Some(callbacks.unwrap_or_default());
    app["webhook_secret"] = json!(hooked.then(|| state.next_sha()));
    app["pem"] = json!(*PRIVATE_KEY);
    Reply::json(201, app)
}

fn list_installations(state: &mut State, call: &Call) -> Reply {
    let owners = state.accounts.installations.iter();
    let owners: Vec<_> = owners.filter(|owner| !owner.is_empty()).collect();
    state.page(call, None, &owners, |owner| {
        json!(state.installation(owner))
    })
}

fn get_installation(state: &mut State, call: &Call) -> Reply {
    found(state.installation(state.repos[&call.repo].owner()))
}

fn found(body: Option<Value>) -> Reply {
    body.map_or_else(Reply::not_found, |body| Reply::json(200, body))
}

pub(crate) fn find_pull<'a>(state: &'a State, call: &Call) -> Option<&'a Pull> {
    let mut pulls = state.pulls.values();
    pulls.find(|pull| pull.repo == call.repo && pull.number == call.id())
}

fn list_pulls(state: &mut State, call: &Call) -> Reply {
    let wanted = call.query.get("state").map_or("open", String::as_str);
    let listed = |pull: &&Pull| {
        let head = format!("{}:{}", state.repos[&pull.head_repo].owner(), pull.head_ref);
        pull.repo == call.repo
            && (wanted == "all" || (wanted == "open") == pull.closed_at.is_none())
            && call.admits("head", &head)
    };
    let mut pulls: Vec<_> = state.pulls.values().rev().filter(listed).collect();
    if call.query.get("sort").is_some_and(|sort| sort == "updated") {
        pulls.sort_by_key(|pull| Reverse(pull.updated_at));
        if call.query.get("direction").is_none_or(|way| way == "asc") {
            pulls.reverse();
        }
    }
    state.page(call, None, &pulls, |pull| state.pull(pull))
}

fn get_pull(state: &mut State, call: &Call) -> Reply {
    if state.faults.stale_reads > 0 {
        state.faults.stale_reads -= 1;
        return found(state.faults.snapshot.as_ref().map(|pull| state.pull(pull)));
    }
    found(find_pull(state, call).map(|pull| state.pull_with_count(pull)))
}

fn list_runs(state: &mut State, call: &Call) -> Reply {
    let runs = state.runs.iter().rev();
    let runs = runs.filter(|(_, r)| r.repo == call.repo && call.admits("head_sha", &r.head_sha));
    let ids: Vec<_> = runs.map(|(id, _)| *id).take(1000).collect();
    state.page(call, Some("workflow_runs"), &ids, |id| state.run(*id))
}

fn has_run(state: &State, call: &Call) -> bool {
    let run = state.runs.get(&call.id());
    run.is_some_and(|run| run.repo == call.repo)
}

fn get_run(state: &mut State, call: &Call) -> Reply {
    found(has_run(state, call).then(|| state.run(call.id())))
}

fn list_jobs(state: &mut State, call: &Call) -> Reply {
    if !has_run(state, call) {
        return Reply::not_found();
    }
    let (run, latest_only) = (call.id(), call.admits("filter", "latest"));
    let jobs = state.jobs.iter().filter(|(_, job)| {
        job.run == run
            && (!latest_only || job.attempt == state.runs[&run].attempt)
            && !(job.copied && state.faults.copies_unlisted)
    });
    let ids: Vec<_> = jobs.map(|(id, _)| *id).collect();
    // As GitHub does, which takes too long over so many.
    if ids.len() > 80 && call.query.get("per_page").is_some_and(|size| size == "100") {
        return Reply::error(502, "Server Error");
    }
    state.page(call, Some("jobs"), &ids, |id| state.job(*id))
}

fn list_comments(state: &mut State, call: &Call) -> Reply {
    let Some(pull) = find_pull(state, call) else {
        return Reply::not_found();
    };
    let horizon = state.now() - state.faults.list_lag;
    let comments = state.comments.values();
    let listed = comments.filter(|c| c.pull == pull.id && c.created_at <= horizon);
    let ids: Vec<_> = listed.map(|comment| comment.id).collect();
    state.page(call, None, &ids, |id| state.comment(*id))
}

fn comment_body(call: &Call) -> Result<&str, Reply> {
    match call.body["body"].as_str() {
        Some(body) if body.len() <= COMMENT_LIMIT => Ok(body),
        Some(_) => Err(Reply::error(
            422,
            "Body is too long (maximum is 65536 characters)",
        )),
        None => Err(Reply::error(422, "Body cannot be blank")),
    }
}

fn create_comment(state: &mut State, call: &Call) -> Reply {
    match (
        find_pull(state, call).map(|pull| pull.id),
        comment_body(call),
    ) {
        (None, _) => Reply::not_found(),
        (_, Err(refusal)) => refusal,
        (Some(pull), Ok(body)) => {
            let id = state.add_comment(pull, call.caller.login(), body);
            Reply::json(201, state.comment(id))
        }
    }
}

fn has_comment(state: &State, call: &Call) -> bool {
    let comment = state.comments.get(&call.id());
    comment.is_some_and(|comment| state.pulls[&comment.pull].repo == call.repo)
}

fn get_comment(state: &mut State, call: &Call) -> Reply {
    found(has_comment(state, call).then(|| state.comment(call.id())))
}

fn update_comment(state: &mut State, call: &Call) -> Reply {
    match comment_body(call) {
        _ if !has_comment(state, call) => Reply::not_found(),
        Err(refusal) => refusal,
        Ok(body) => {
            state.edit_comment(call.id(), call.caller.login(), body);
            get_comment(state, call)
        }
    }
}

fn delete_comment(state: &mut State, call: &Call) -> Reply {
    if !has_comment(state, call) {
        return Reply::not_found();
    }
    state.delete_comment(call.id(), call.caller.login());
    Reply::empty(204)
}

fn get_content(state: &mut State, call: &Call) -> Reply {
    if let Some(reply) = state.committed_file(call) {
        return reply;
    }
    let branch = call.query.get("ref").map_or(MAIN, String::as_str);
    let branch = branch.strip_prefix("refs/heads/").unwrap_or(branch);
    let files = &state.repos[&call.repo].files;
    let text = files.get(&(branch.to_owned(), call.subject.clone()));
    let folder = format!("{}/", call.subject);
    let inside = files.iter();
    let inside = inside.filter(|((on, path), _)| on == branch && path.starts_with(&folder));
    let listing: Vec<_> = inside.map(|((_, path), _)| state.file(path, "")).collect();
    if !listing.is_empty() {
        return found(Some(listing.into()));
    }
    found(text.map(|text| state.file(&call.subject, text)))
}

fn create_check_run(state: &mut State, call: &Call) -> Reply {
    let id = state.next_id();
    let check = CheckRun {
        id,
        status: "queued".to_owned(),
        author: call.caller.login(),
        ..CheckRun::default()
    };
    state.check_runs.insert(id, check);
    set_check_run(state, call, id, 201)
}

fn set_check_run(state: &mut State, call: &Call, id: u64, status: u16) -> Reply {
    let Some(check) = state.check_runs.get_mut(&id) else {
        return Reply::not_found();
    };
    let (body, output) = (&call.body, &call.body["output"]);
    for (field, given) in [
        (&mut check.name, &body["name"]),
        (&mut check.head_sha, &body["head_sha"]),
        (&mut check.status, &body["status"]),
        (&mut check.details_url, &body["details_url"]),
        (&mut check.title, &output["title"]),
        (&mut check.summary, &output["summary"]),
    ] {
        if let Some(given) = given.as_str() {
            given.clone_into(field);
        }
    }
    if let Some(conclusion) = body["conclusion"].as_str() {
        check.conclusion = Some(conclusion.to_owned());
    }
    // Once concluded, a check run does not go back to running.
    if check.conclusion.is_some() {
        "completed".clone_into(&mut check.status);
    }
    Reply::json(status, state.check_run(id))
}
