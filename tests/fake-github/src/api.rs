//! What every request passes through: routing, credentials, faults, paging and validation.

use std::{
    collections::BTreeMap,
    hash::{DefaultHasher, Hash, Hasher},
};

use axum::{
    body::Bytes,
    http::{Request, Response},
};
use serde_json::{Value, json};
use url::form_urlencoded;

use crate::{
    Fault,
    auth::Caller,
    faults::{Interlude, take_first},
    routes::{Access, ROUTES, Route},
    state::State,
};

/// A request that was answered.
#[derive(Debug, Clone)]
pub struct Served {
    /// Its id in GitHub's API description.
    pub operation: &'static str,
    pub status: u16,
    /// Whether it changes a repository.
    pub is_write: bool,
}

pub(crate) struct Call {
    pub caller: Caller,
    pub repo: u64,
    pub path: String,
    /// The path's last parameter.
    pub subject: String,
    pub query: BTreeMap<String, String>,
    pub body: Value,
}

impl Call {
    pub fn id(&self) -> u64 {
        self.subject.parse().unwrap_or_default()
    }

    /// Whether the query lacks the filter or gives it this value.
    pub fn admits(&self, filter: &str, value: &str) -> bool {
        self.query.get(filter).is_none_or(|asked| asked == value)
    }
}

pub(crate) struct Reply {
    status: u16,
    headers: Vec<(&'static str, String)>,
    body: Option<Value>,
}

impl Reply {
    pub fn empty(status: u16) -> Self {
        let (headers, body) = (Vec::new(), None);
        Self {
            status,
            headers,
            body,
        }
    }

    pub fn json(status: u16, body: Value) -> Self {
        let body = Some(body);
        Self {
            body,
            ..Self::empty(status)
        }
    }

    pub fn error(status: u16, message: &str) -> Self {
        let docs = "https://docs.github.test/rest";
        let body = json!({"message": message, "documentation_url": docs});
        Self::json(status, body)
    }

    pub fn not_found() -> Self {
        Self::error(404, "Not Found")
    }

    pub fn header(mut self, name: &'static str, value: impl std::fmt::Display) -> Self {
        self.headers.push((name, value.to_string()));
        self
    }

    fn into_response(mut self, request: &Request<Bytes>) -> Response<Bytes> {
        let text = |body: &Value| serde_json::to_vec(body).expect("JSON");
        let mut body = self.body.as_ref().map(text).unwrap_or_default();
        if self.status == 200 && request.method() == "GET" {
            let mut hasher = DefaultHasher::new();
            body.hash(&mut hasher);
            let etag = format!("W/\"{:x}\"", hasher.finish());
            if header(request, "if-none-match") == Some(&etag) {
                (self, body) = (Self::empty(304), Vec::new());
            }
            self = self.header("etag", etag);
        }
        if !self.headers.iter().any(|h| h.0 == "x-ratelimit-remaining") {
            self = self.header("x-ratelimit-remaining", 4999);
        }
        let mut response = Response::builder().status(self.status);
        for (name, value) in self.header("content-type", "application/json").headers {
            response = response.header(name, value);
        }
        response.body(body.into()).expect("valid headers")
    }
}

pub(crate) fn header<'a>(request: &'a Request<Bytes>, name: &str) -> Option<&'a str> {
    request.headers().get(name)?.to_str().ok()
}

pub(crate) fn form(encoded: &[u8]) -> BTreeMap<String, String> {
    form_urlencoded::parse(encoded).into_owned().collect()
}

impl State {
    pub(crate) fn take_interlude(&mut self, request: &Request<Bytes>) -> Option<Interlude> {
        self.faults.interludes.first()?;
        let (route, _) = self.route(request)?;
        take_first(&mut self.faults.interludes, route.operation)
    }

    pub(crate) fn serve(&mut self, request: &Request<Bytes>) -> Response<Bytes> {
        let (method, path) = (request.method(), request.uri().path());
        let query = form(request.uri().query().unwrap_or_default().as_bytes());
        if method == "POST" && path.ends_with("/settings/apps/new") {
            let reply = self.accept_manifest(&query, &form(request.body()));
            return reply.into_response(request);
        }
        if let Some(response) = self.serve_blob(request) {
            return response;
        }
        if let Some(reply) = self
            .serve_oidc(path, &query)
            .or_else(|| self.serve_sign_in(request, &query))
        {
            return reply.into_response(request);
        }
        let Some((route, parameters)) = self.route(request) else {
            self.violations.push(format!("no route: {method} {path}"));
            return Reply::not_found().into_response(request);
        };
        for name in ["accept", "user-agent", "x-github-api-version"] {
            if header(request, name).is_none() {
                self.violations.push(format!("{path}: no {name} header"));
            }
        }
        let call = Call {
            caller: Caller::Nobody,
            repo: 0,
            path: path.to_owned(),
            subject: parameters.last().cloned().unwrap_or_default(),
            query,
            body: serde_json::from_slice(request.body()).unwrap_or_default(),
        };
        if let Some(schemas) = self.schemas {
            let found = schemas.check_request(route, &call.query, &call.body);
            self.violations.extend(found);
        }
        let reply = self.answer(request, route, &parameters, call);
        let reply = reply.unwrap_or_else(|refusal| refusal);
        if let Some(schemas) = self.schemas {
            let found = schemas.check_reply(route, reply.status, reply.body.as_ref());
            self.violations.extend(found);
        }
        let response = reply.into_response(request);
        self.served.push(Served {
            operation: route.operation,
            status: response.status().as_u16(),
            is_write: method != "GET" && route.path.starts_with("/repos/"),
        });
        response
    }

    fn route(&self, request: &Request<Bytes>) -> Option<(&'static Route, Vec<String>)> {
        let prefix = if self.enterprise { "/api/v3" } else { "" };
        let path = request.uri().path().strip_prefix(prefix)?;
        let mut routes = ROUTES.iter().filter(|r| r.method == request.method());
        routes.find_map(|route| Some((route, route.parameters(path)?)))
    }

    fn answer(
        &mut self,
        request: &Request<Bytes>,
        route: &Route,
        parameters: &[String],
        mut call: Call,
    ) -> Result<Reply, Reply> {
        call.caller = self.authenticate(header(request, "authorization"))?;
        let (now, account) = (self.now(), call.caller.account().to_owned());
        if let Some((limit, until)) = self.faults.limits.get(&account)
            && now < *until
        {
            return Err(limit.refusal(now, *until));
        }
        if route.path.starts_with("/repos/") {
            call.repo = self.find_repo(request, &parameters[..2].join("/"))?;
        }
        if !self.lets_person_read(request, route, &call) {
            self.authorize(route.access, &call)?;
        }
        match take_first(&mut self.faults.queued, route.operation) {
            None => Ok((route.handler)(self, &call)),
            Some(Fault::BadGateway) => Err(Reply::empty(502)),
            Some(Fault::LostReply) => {
                (route.handler)(self, &call);
                Err(Reply::empty(502))
            }
            Some(Fault::Limited(limit, period)) => {
                self.faults.limits.insert(account, (limit, now + period));
                Err(limit.refusal(now, now + period))
            }
        }
    }

    fn find_repo(&self, request: &Request<Bytes>, name: &str) -> Result<u64, Reply> {
        let mut repos = self.repos.iter();
        if let Some((id, _)) = repos.find(|(_, repo)| repo.name.eq_ignore_ascii_case(name)) {
            return Ok(*id);
        }
        let mut repos = self.repos.values();
        let renamed = repos.find(|repo| repo.former_names.iter().any(|former| former == name));
        let renamed = renamed.ok_or_else(Reply::not_found)?;
        let asked = request.uri().path_and_query().expect("a path").as_str();
        let location = format!("{}{}", self.url, asked.replacen(name, &renamed.name, 1));
        let status = if request.method() == "GET" { 301 } else { 307 };
        Err(Reply::error(status, "Moved Permanently").header("location", location))
    }

    fn authorize(&self, access: Access, call: &Call) -> Result<(), Reply> {
        match (access, &call.caller) {
            (Access::Anyone, _)
            | (Access::App, Caller::App)
            | (Access::User, Caller::User | Caller::Person(_)) => Ok(()),
            (Access::Needs(..), Caller::Person(_)) => Err(Reply::not_found()),
            (_, Caller::Nobody | Caller::App) | (Access::App, _) => {
                Err(Reply::error(401, "Requires authentication"))
            }
            (Access::Needs(..), Caller::Installation(owner))
                if self.repos[&call.repo].owner() != owner =>
            {
                Err(Reply::not_found())
            }
            (Access::Needs(permission, level), caller)
                if self.permits(caller, permission, level) =>
            {
                Ok(())
            }
            _ => Err(Reply::error(403, "Resource not accessible by integration")),
        }
    }

    /// One page of `items`, as a bare list or wrapped under a name.
    pub(crate) fn page<T>(
        &self,
        call: &Call,
        wrapper: Option<&str>,
        items: &[T],
        shape: impl Fn(&T) -> Value,
    ) -> Reply {
        let number = |name| call.query.get(name).and_then(|text| text.parse().ok());
        let most = self.faults.page_size.unwrap_or(100);
        let size = number("per_page").unwrap_or(30).min(most);
        let page: usize = number("page").unwrap_or(1);
        let shown = items.iter().skip((page - 1) * size).take(size);
        let list: Value = shown.map(shape).collect();
        let body = match wrapper {
            Some(name) => json!({"total_count": items.len(), name: list}),
            None => list,
        };
        let reply = Reply::json(200, body);
        if page * size >= items.len() {
            return reply;
        }
        let link = |page: usize, relation| {
            let mut query = call.query.clone();
            query.insert("page".to_owned(), page.to_string());
            let mut encoded = form_urlencoded::Serializer::new(String::new());
            let query = encoded.extend_pairs(query).finish();
            format!("<{}{}?{query}>; rel=\"{relation}\"", self.url, call.path)
        };
        let (first, next) = (link(1, "first"), link(page + 1, "next"));
        reply.header("link", format!("{first}, {next}"))
    }
}
