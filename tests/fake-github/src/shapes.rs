//! The JSON of GitHub's objects, with every field that its schemas require.

use base64::{Engine, engine::general_purpose::STANDARD};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::{
    auth::{APP_ID, APP_SLUG, APP_USER},
    repository::{MAIN, PERSON},
    state::{Pull, State},
};

const LONG_AGO: &str = "2020-01-01T00:00:00Z";

/// Required fields that Runprint does not read, as lists of names by the value they get.
#[derive(Default)]
struct Filler {
    /// Each also gets the suffix `_url`.
    links: &'static str,
    zeros: &'static str,
    falses: &'static str,
    nulls: &'static str,
    lists: &'static str,
    times: &'static str,
}

/// GitHub's times are whole seconds.
pub(crate) fn time(at: Timestamp) -> String {
    let whole = Timestamp::from_second(at.as_second()).expect("in range");
    whole.to_string()
}

fn id_of(name: &str) -> u32 {
    let mix = |id: u32, byte| id.wrapping_mul(31).wrapping_add(u32::from(byte));
    name.bytes().fold(7, mix)
}

impl State {
    fn fill(&self, mut object: Value, filler: &Filler) -> Value {
        if self.terse {
            return object;
        }
        let link = json!(format!("{}/unread", self.url));
        let fields = object.as_object_mut().expect("an object");
        fields.insert("node_id".to_owned(), json!("MDQ6"));
        fields.insert("url".to_owned(), link.clone());
        for (names, suffix, value) in [
            (filler.links, "_url", link),
            (filler.zeros, "", json!(0)),
            (filler.falses, "", json!(false)),
            (filler.nulls, "", Value::Null),
            (filler.lists, "", json!([])),
            (filler.times, "", json!(LONG_AGO)),
        ] {
            for name in names.split_whitespace() {
                let field = fields.entry(format!("{name}{suffix}"));
                field.or_insert_with(|| value.clone());
            }
        }
        object
    }

    pub(crate) fn user(&self, login: &str) -> Value {
        let kind = if login.ends_with("[bot]") {
            "Bot"
        } else {
            "User"
        };
        let user = json!({"login": login, "id": id_of(login), "type": kind, "gravatar_id": ""});
        let filler = Filler {
            links: "avatar events followers following gists html organizations received_events \
                repos starred subscriptions",
            falses: "site_admin",
            ..Filler::default()
        };
        self.fill(user, &filler)
    }

    pub(crate) fn full_user(&self, login: &str) -> Value {
        let filler = Filler {
            zeros: "followers following public_gists public_repos",
            nulls: "bio blog company email hireable location name",
            times: "created_at updated_at",
            ..Filler::default()
        };
        self.fill(self.user(login), &filler)
    }

    pub(crate) fn app(&self) -> Value {
        let mut app = json!({
            "id": APP_ID, "slug": APP_SLUG, "name": "Runprint", "description": null,
            "owner": self.user(PERSON), "node_id": "MDM6",
            "html_url": format!("{}/apps/{APP_SLUG}", self.url), "external_url": self.url,
            "permissions": self.accounts.permissions, "events": self.accounts.events,
        });
        (app["created_at"], app["updated_at"]) = (json!(LONG_AGO), json!(LONG_AGO));
        app
    }

    pub(crate) fn installation(&self, owner: &str) -> Option<Value> {
        let mut owners = self.accounts.installations.iter();
        let position = owners.position(|installed| installed == owner)?;
        // The description asks for an account that is both a user and an enterprise.
        let mut account = self.full_user(owner);
        (account["name"], account["slug"]) = (json!(owner), json!(owner));
        let installation = json!({
            "id": position + 1, "app_id": APP_ID, "app_slug": APP_SLUG, "account": account,
            "target_id": id_of(owner), "target_type": "Organization",
            "repository_selection": "all",
            "permissions": self.accounts.permissions, "events": self.accounts.events,
        });
        let filler = Filler {
            links: "access_tokens html repositories",
            nulls: "single_file_name suspended_by suspended_at",
            times: "created_at updated_at",
            ..Filler::default()
        };
        Some(self.fill(installation, &filler))
    }

    pub(crate) fn repo(&self, id: u64) -> Value {
        let repo = &self.repos[&id];
        let visibility = *self.people.visibilities.get(&id).unwrap_or(&"public");
        if self.terse {
            return json!({"id": id, "full_name": repo.name, "private": visibility != "public"});
        }
        let object = json!({
            "visibility": visibility, "private": visibility != "public",
            "id": id, "full_name": repo.name, "name": repo.name.split('/').next_back(),
            "owner": self.user(repo.owner()), "fork": repo.fork, "default_branch": MAIN,
            "html_url": format!("{}/{}", self.url, repo.name),
        });
        let filler = Filler {
            links: "archive assignees blobs branches clone collaborators comments commits \
                compare contents contributors deployments downloads events forks git git_commits \
                git_refs git_tags hooks issue_comment issue_events issues keys labels languages \
                merges milestones mirror notifications pulls releases ssh stargazers statuses \
                subscribers subscription svn tags teams trees",
            zeros: "forks forks_count open_issues open_issues_count size stargazers_count \
                watchers watchers_count",
            falses: "archived disabled has_discussions has_downloads has_issues has_pages \
                has_projects has_wiki",
            nulls: "description homepage language license",
            lists: "topics",
            times: "created_at pushed_at updated_at",
        };
        self.fill(object, &filler)
    }

    pub(crate) fn pull(&self, pull: &Pull) -> Value {
        let side = |repo: u64, branch: &str, sha: &str| {
            let owner = self.repos[&repo].owner();
            json!({
                "label": format!("{owner}:{branch}"), "ref": branch, "sha": sha,
                "repo": self.repo(repo), "user": self.user(owner),
            })
        };
        let mut object = json!({
            "id": pull.id, "number": pull.number, "title": pull.head_ref,
            "state": if pull.closed_at.is_some() { "closed" } else { "open" },
            "head": side(pull.head_repo, &pull.head_ref, &pull.head_sha),
            "base": side(pull.repo, MAIN, &pull.base_sha),
            "user": self.user(PERSON), "author_association": "MEMBER",
            "created_at": time(pull.created_at), "updated_at": time(pull.updated_at),
            "closed_at": pull.closed_at.map(time), "merged_at": pull.merged_at.map(time),
            "merged": pull.merged_at.is_some(), "mergeable_state": "unknown",
        });
        let links = "comments commits html issue review_comment review_comments self statuses";
        for name in links.split(' ').filter(|_| !self.terse) {
            object["_links"][name] = json!({"href": self.url});
        }
        let filler = Filler {
            links: "comments commits diff html issue patch review_comment review_comments statuses",
            zeros: "additions changed_files comments commits deletions review_comments",
            falses: "draft locked maintainer_can_modify",
            nulls: "active_lock_reason assignee auto_merge body merge_commit_sha mergeable \
                merged_by milestone",
            lists: "assignees labels requested_reviewers requested_teams",
            times: "",
        };
        self.fill(object, &filler)
    }

    pub(crate) fn run(&self, id: u64) -> Value {
        let run = &self.runs[&id];
        let name = &self.repos[&run.repo].name;
        let side = |branch: &str, sha: &str| {
            let repo = json!({"id": run.repo, "url": self.url, "name": name});
            json!({"ref": branch, "sha": sha, "repo": repo})
        };
        // Any open pull request from that branch, but none from a fork.
        let pulls = self.pulls.values().filter(|pull| {
            [pull.repo, pull.head_repo, run.head_repo] == [run.repo; 3]
                && pull.head_ref == run.head_branch
                && pull.closed_at.is_none()
        });
        let pulls = pulls.map(|pull| {
            json!({
                "id": pull.id, "number": pull.number, "url": self.url,
                "head": side(&pull.head_ref, &pull.head_sha), "base": side(MAIN, &pull.base_sha),
            })
        });
        let mut object = json!({
            "id": id, "name": run.workflow, "display_title": run.workflow, "path": run.path(),
            "workflow_id": id_of(&run.workflow), "event": run.event, "run_attempt": run.attempt,
            "status": run.status, "conclusion": run.conclusion,
            "head_branch": run.head_branch, "head_sha": run.head_sha,
            "repository": self.repo(run.repo), "head_repository": self.repo(run.head_repo),
            "pull_requests": pulls.collect::<Value>(),
            "html_url": format!("{}/{name}/actions/runs/{id}", self.url),
            "created_at": time(run.created_at), "run_started_at": time(run.started_at),
        });
        if !self.terse {
            let person = json!({"name": PERSON, "email": "developer@example.org"});
            object["head_commit"] = json!({
                "id": run.head_sha, "tree_id": run.head_sha, "message": "A change",
                "timestamp": LONG_AGO, "author": person, "committer": person,
            });
            object["actor"] = self.user(PERSON);
            object["triggering_actor"] = self.user(PERSON);
            object["check_suite_node_id"] = json!("CS_k");
        }
        let filler = Filler {
            links: "artifacts cancel check_suite jobs logs previous_attempt rerun workflow",
            zeros: "check_suite_id run_number",
            times: "updated_at",
            ..Filler::default()
        };
        self.fill(object, &filler)
    }

    pub(crate) fn job(&self, id: u64) -> Value {
        let job = &self.jobs[&id];
        let run = &self.runs[&job.run];
        let steps = job.steps.iter().enumerate().map(|(index, name)| {
            // Post steps leave a gap in the numbers.
            let number = index + if name == "Complete job" { 12 } else { 1 };
            json!({
                "name": name, "number": number, "status": "completed", "conclusion": "success",
                "started_at": time(job.started_at), "completed_at": job.completed_at.map(time),
            })
        });
        let name = &self.repos[&run.repo].name;
        let object = json!({
            "id": id, "run_id": job.run, "run_attempt": job.attempt, "name": job.name,
            "workflow_name": run.workflow, "head_branch": run.head_branch,
            "head_sha": run.head_sha, "status": job.status, "conclusion": job.conclusion,
            "labels": job.labels, "runner_name": job.runner,
            "runner_id": job.runner.as_deref().map(id_of), "steps": steps.collect::<Value>(),
            "html_url": format!("{}/{name}/actions/runs/{}/job/{id}", self.url, job.run),
            "created_at": time(job.created_at), "started_at": time(job.started_at),
            "completed_at": job.completed_at.map(time),
        });
        let filler = Filler {
            links: "check_run run",
            nulls: "runner_group_id runner_group_name",
            ..Filler::default()
        };
        self.fill(object, &filler)
    }

    fn reactions(&self) -> Value {
        let filler = Filler {
            zeros: "total_count +1 -1 confused eyes heart hooray laugh rocket",
            ..Filler::default()
        };
        self.fill(json!({}), &filler)
    }

    pub(crate) fn comment(&self, id: u64) -> Value {
        let comment = &self.comments[&id];
        let object = json!({
            "id": id, "body": comment.body, "user": self.user(&comment.author),
            "performed_via_github_app": (comment.author == APP_USER).then(|| self.app()),
            "created_at": time(comment.created_at), "updated_at": time(comment.created_at),
            "author_association": "NONE", "reactions": self.reactions(),
        });
        let filler = Filler {
            links: "html issue",
            ..Filler::default()
        };
        self.fill(object, &filler)
    }

    /// A pull request as the issue that its comments belong to.
    pub(crate) fn issue(&self, pull: &Pull) -> Value {
        let object = json!({
            "id": pull.id, "number": pull.number, "title": pull.head_ref,
            "state": if pull.closed_at.is_some() { "closed" } else { "open" },
            "user": self.user(PERSON), "author_association": "MEMBER",
            "pull_request": {"url": self.url}, "reactions": self.reactions(),
        });
        let filler = Filler {
            links: "comments events html labels repository",
            zeros: "comments",
            falses: "locked",
            nulls: "active_lock_reason assignee body closed_at milestone",
            lists: "assignees labels",
            times: "created_at updated_at",
        };
        self.fill(object, &filler)
    }

    pub(crate) fn file(&self, path: &str, text: &str) -> Value {
        let is_small = text.len() <= 1 << 20;
        let encoding = if is_small { "base64" } else { "none" };
        let lines = text.as_bytes().chunks(45).filter(|_| is_small);
        let content: String = lines.map(|line| STANDARD.encode(line) + "\n").collect();
        let object = json!({
            "type": "file", "encoding": encoding, "content": content, "size": text.len(),
            "path": path, "name": path.rsplit('/').next(), "sha": format!("{:040x}", id_of(text)),
            "_links": {"git": null, "html": null, "self": self.url},
        });
        let filler = Filler {
            links: "download git html",
            ..Filler::default()
        };
        self.fill(object, &filler)
    }

    pub(crate) fn check_run(&self, id: u64) -> Value {
        let check = &self.check_runs[&id];
        let object = json!({
            "id": id, "name": check.name, "head_sha": check.head_sha, "app": self.app(),
            "status": check.status, "conclusion": check.conclusion,
            "output": {
                "title": check.title, "summary": check.summary, "text": null,
                "annotations_count": 0, "annotations_url": self.url,
            },
        });
        let filler = Filler {
            links: "details html",
            nulls: "check_suite completed_at external_id started_at",
            lists: "pull_requests",
            ..Filler::default()
        };
        self.fill(object, &filler)
    }
}
