//! People: how they sign in through the App, their roles, and who can see a repository.

use std::collections::{BTreeMap, HashMap};

use axum::{body::Bytes, http::Request};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use ring::digest::{SHA256, digest};
use serde_json::json;
use url::Url;

use crate::{
    FakeGitHub, Repository,
    api::{Call, Reply, form, header},
    auth::Caller,
    state::State,
};

pub(crate) const CLIENT_ID: &str = "Iv1.madeup";
pub(crate) const CLIENT_SECRET: &str = "a-made-up-client-secret";

#[derive(Default)]
pub(crate) struct People {
    /// Logins, by token.
    pub tokens: HashMap<String, String>,
    /// The App's, if a manifest made it. Otherwise any will do.
    pub callbacks: Option<Vec<String>>,
    browsing: Option<String>,
    /// Who was given each code, and what was asked for.
    codes: HashMap<String, (String, BTreeMap<String, String>)>,
    roles: HashMap<(u64, String), &'static str>,
    pub visibilities: HashMap<u64, &'static str>,
    private_mode: bool,
    /// Logins that have passed to another account.
    taken_over: Vec<String>,
}

impl FakeGitHub {
    /// The App's client id and secret.
    pub fn oauth_client(&self) -> (&'static str, &'static str) {
        (CLIENT_ID, CLIENT_SECRET)
    }

    /// Who authorises the App from now on. Before the first call, the person declines.
    pub fn browse_as(&self, login: &str) {
        self.state().people.browsing = Some(login.to_owned());
    }

    /// A token that says who someone is, and opens no repository.
    pub fn user_token(&self, login: &str) -> String {
        self.state().issue_user_token(login)
    }

    /// Gives the login, with its roles, to another account.
    pub fn pass_on_login(&self, login: &str) {
        self.state().people.taken_over.push(login.to_owned());
    }

    /// Shows nothing to those with no account, as an Enterprise Server may.
    pub fn enter_private_mode(&self) {
        self.state().people.private_mode = true;
    }
}

impl Repository {
    /// `public`, as it starts, `private` or `internal`.
    pub fn set_visibility(&self, visibility: &'static str) {
        let people = &mut self.github.state().people;
        people.visibilities.insert(self.id(), visibility);
    }

    /// `none`, `read`, `triage`, `write`, `maintain` or `admin`.
    pub fn grant(&self, login: &str, role: &'static str) {
        let people = &mut self.github.state().people;
        people.roles.insert((self.id(), login.to_owned()), role);
    }
}

impl People {
    pub fn can_read(&self, repo: u64, login: &str) -> bool {
        let role = self.roles.get(&(repo, login.to_owned()));
        self.visibility(repo) == "public" || role.is_some_and(|role| *role != "none")
    }

    fn visibility(&self, repo: u64) -> &'static str {
        self.visibilities.get(&repo).unwrap_or(&"public")
    }
}

impl State {
    /// The two pages of the web site that user authorisation takes.
    pub(crate) fn serve_sign_in(
        &mut self,
        request: &Request<Bytes>,
        query: &BTreeMap<String, String>,
    ) -> Option<Reply> {
        match (request.method().as_str(), request.uri().path()) {
            ("GET", "/login/oauth/authorize") => Some(self.ask_person(query)),
            ("POST", "/login/oauth/access_token") => {
                if header(request, "accept") != Some("application/json") {
                    self.violations.push("a token would come as a form".into());
                }
                Some(self.redeem(&form(request.body())))
            }
            // A browser asks any site for this.
            ("GET", "/favicon.ico") => Some(Reply::not_found()),
            _ => None,
        }
    }

    fn ask_person(&mut self, query: &BTreeMap<String, String>) -> Reply {
        let field = |name: &str| query.get(name).cloned().unwrap_or_default();
        let (callback, callbacks) = (field("redirect_uri"), &self.people.callbacks);
        let known = callbacks.as_ref().is_none_or(|all| all.contains(&callback));
        let (Ok(mut back), true) = (Url::parse(&callback), known) else {
            return Reply::error(400, "The redirect_uri is not associated with this App");
        };
        if field("client_id") != CLIENT_ID {
            return Reply::not_found();
        }
        if let Some(login) = self.people.browsing.clone() {
            let code = self.next_sha();
            back.query_pairs_mut().append_pair("code", &code);
            self.people.codes.insert(code, (login, query.clone()));
        } else {
            back.query_pairs_mut().append_pair("error", "access_denied");
        }
        back.query_pairs_mut().append_pair("state", &field("state"));
        Reply::empty(302).header("location", back)
    }

    fn redeem(&mut self, form: &BTreeMap<String, String>) -> Reply {
        let field = |name: &str| form.get(name).map_or("", String::as_str);
        let refusal = |error: &str| Reply::json(200, json!({"error": error}));
        if (field("client_id"), field("client_secret")) != (CLIENT_ID, CLIENT_SECRET) {
            return refusal("incorrect_client_credentials");
        }
        let Some((login, asked)) = self.people.codes.remove(field("code")) else {
            return refusal("bad_verification_code");
        };
        let proof = URL_SAFE_NO_PAD.encode(digest(&SHA256, field("code_verifier").as_bytes()));
        if asked.get("code_challenge").is_some_and(|c| *c != proof) {
            return refusal("bad_verification_code");
        }
        if asked.get("redirect_uri") != form.get("redirect_uri") {
            return refusal("redirect_uri_mismatch");
        }
        let token = self.issue_user_token(&login);
        let grant = json!({"access_token": token, "token_type": "bearer", "scope": ""});
        Reply::json(200, grant)
    }

    fn issue_user_token(&mut self, login: &str) -> String {
        let token = format!("ghu_{}", self.next_sha());
        self.people.tokens.insert(token.clone(), login.to_owned());
        token
    }
}

pub(crate) fn get_user(state: &mut State, call: &Call) -> Reply {
    Reply::json(200, state.full_user(call.caller.account()))
}

pub(crate) fn get_repository(state: &mut State, call: &Call) -> Reply {
    let visibility = state.people.visibility(call.repo);
    let is_let_in = match &call.caller {
        Caller::Nobody if state.people.private_mode => {
            return Reply::error(401, "Must authenticate to access this API.");
        }
        Caller::Installation(owner) => state.repos[&call.repo].owner() == owner,
        caller => matches!(caller, Caller::User | Caller::Workflow),
    };
    if visibility != "public" && !is_let_in {
        return Reply::not_found();
    }
    let mut repo = state.repo(call.repo);
    // Also in a terse reply.
    repo["visibility"] = json!(visibility);
    repo["default_branch"] = json!(crate::repository::MAIN);
    repo["private"] = json!(visibility != "public");
    (repo["network_count"], repo["subscribers_count"]) = (json!(0), json!(0));
    Reply::json(200, repo)
}

pub(crate) fn get_permission(state: &mut State, call: &Call) -> Reply {
    let (people, login) = (&state.people, &call.subject);
    let role = match people.roles.get(&(call.repo, login.clone())).copied() {
        None | Some("none") if people.visibility(call.repo) == "public" => "read",
        role => role.unwrap_or("none"),
    };
    let permission = match role {
        "maintain" => "write",
        "triage" => "read",
        other => other,
    };
    let mut user = state.user(login);
    user["role_name"] = json!(role);
    if people.taken_over.contains(login) {
        user["id"] = json!(1);
    }
    let body = json!({"permission": permission, "role_name": role, "user": user});
    Reply::json(200, body)
}
