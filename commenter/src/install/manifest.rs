//! GitHub's manifest flow: a local page sends the operator's browser to GitHub with the App's
//! description, and GitHub sends it back with a code that yields the App's secrets.

use std::{
    fs::{DirBuilder, OpenOptions},
    io::{self, Write},
    net::SocketAddr,
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use axum::{
    Router,
    extract::{Query, State},
    http::StatusCode,
    response::{Html, IntoResponse, Redirect, Response},
    routing::get,
};
use runprint_github::{App, Client, NewApp, SIGN_IN_CALLBACK, webhook};
use runprint_model::BaseUrl;
use serde::Deserialize;
use serde_json::json;
use tokio::{net::TcpListener, sync::mpsc, time::timeout};
use url::Url;
use uuid::Uuid;

use super::Features;

/// As long as GitHub's code lasts.
const PATIENCE: Duration = Duration::from_hours(1);
const FAREWELL: Duration = Duration::from_secs(2);
const SETTINGS: &str = "github.toml";
const KEY: &str = "app-key.pem";
const WEBHOOK_SECRET: &str = "webhook-secret";
const CLIENT_SECRET: &str = "client-secret";

pub struct Setup {
    pub name: String,
    /// Who owns the App; with none, whoever is signed in.
    pub organization: Option<String>,
    /// Where GitHub reaches the commenter. Without a path, the commenter's is added.
    pub webhook_url: Option<Url>,
    /// Where browsers reach the pages, to which GitHub sends back those who sign in.
    pub public_url: Option<BaseUrl>,
    pub check_run: bool,
    /// Where the secrets and the settings go.
    pub folder: PathBuf,
}

#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    #[error("{}: {cause}", path.display())]
    File { path: PathBuf, cause: io::Error },
    #[error("cannot listen for the browser: {0}")]
    Listen(io::Error),
    #[error(transparent)]
    GitHub(#[from] runprint_github::Error),
    #[error("no App was made within an hour")]
    TimedOut,
}

pub struct SetupFlow {
    listener: TcpListener,
    shared: Arc<Shared>,
    outcome: mpsc::Receiver<Result<App, SetupError>>,
}

struct Shared {
    setup: Setup,
    github: Client,
    address: SocketAddr,
    /// Shows that a request comes from whoever was given the start URL.
    state: String,
    outcome: mpsc::Sender<Result<App, SetupError>>,
}

#[derive(Deserialize)]
struct Visit {
    state: String,
    #[serde(default)]
    code: String,
}

fn in_file(path: &Path) -> impl FnOnce(io::Error) -> SetupError {
    let path = path.to_owned();
    |cause| SetupError::File { path, cause }
}

impl SetupFlow {
    /// Fails at once if the secrets could not be kept, since GitHub shows them only once.
    pub async fn start(
        mut setup: Setup,
        github: Client,
        address: SocketAddr,
    ) -> Result<Self, SetupError> {
        let folder = &setup.folder;
        let made = DirBuilder::new().recursive(true).mode(0o700).create(folder);
        let found = made.and_then(|()| folder.canonicalize());
        setup.folder = found.map_err(in_file(folder))?;
        for name in [SETTINGS, KEY, WEBHOOK_SECRET, CLIENT_SECRET] {
            let path = setup.write(name, "")?;
            std::fs::remove_file(&path).map_err(in_file(&path))?;
        }
        let listener = TcpListener::bind(address).await;
        let listener = listener.map_err(SetupError::Listen)?;
        let (sender, outcome) = mpsc::channel(1);
        let shared = Arc::new(Shared {
            setup,
            github,
            address: listener.local_addr().map_err(SetupError::Listen)?,
            state: Uuid::new_v4().simple().to_string(),
            outcome: sender,
        });
        Ok(Self {
            listener,
            shared,
            outcome,
        })
    }

    /// What the operator opens in a browser.
    pub fn url(&self) -> String {
        let Shared { address, state, .. } = &*self.shared;
        format!("http://{address}/?state={state}")
    }

    /// The file of settings that [`Self::finish`] writes.
    pub fn settings_path(&self) -> PathBuf {
        self.shared.setup.folder.join(SETTINGS)
    }

    pub async fn finish(mut self) -> Result<App, SetupError> {
        let router = Router::new()
            .route("/", get(form))
            .route("/done", get(done));
        let (stop, stopped) = tokio::sync::oneshot::channel::<()>();
        let server = axum::serve(self.listener, router.with_state(self.shared));
        let server = server.with_graceful_shutdown(async { drop(stopped.await) });
        let server = tokio::spawn(server.into_future());
        let outcome = timeout(PATIENCE, self.outcome.recv()).await;
        drop(stop);
        // Lets the browser have its answer.
        let _ = timeout(FAREWELL, server).await;
        outcome.ok().flatten().ok_or(SetupError::TimedOut)?
    }
}

async fn form(State(shared): State<Arc<Shared>>, Query(visit): Query<Visit>) -> Response {
    if visit.state != shared.state {
        return StatusCode::FORBIDDEN.into_response();
    }
    let web = shared.github.endpoints().web_url();
    let mut target = Url::parse(web).expect("it was parsed before");
    let owner = shared.setup.organization.iter();
    let owner = owner.flat_map(|name| ["organizations", name]);
    let mut path = target.path_segments_mut().expect("an HTTP URL has a path");
    path.pop_if_empty()
        .extend(owner.chain(["settings", "apps", "new"]));
    drop(path);
    target.query_pairs_mut().append_pair("state", &shared.state);
    let (target, manifest) = (attribute(target.as_str()), attribute(&shared.manifest()));
    let page = format!(
        r#"<!doctype html><html lang="en"><meta charset="utf-8"><title>Runprint</title>
<form method="post" action="{target}"><input type="hidden" name="manifest" value="{manifest}">
<button autofocus>Create the Runprint App on GitHub</button></form></html>"#
    );
    Html(page).into_response()
}

fn attribute(text: &str) -> String {
    text.replace('&', "&amp;").replace('"', "&quot;")
}

async fn done(State(shared): State<Arc<Shared>>, Query(visit): Query<Visit>) -> Response {
    if visit.state != shared.state || visit.code.is_empty() {
        return StatusCode::FORBIDDEN.into_response();
    }
    // In a task of its own, so that a closed tab cannot lose the secrets.
    let convert = tokio::spawn(async move {
        let made = shared.github.convert_manifest(&visit.code).await;
        let outcome = made.map_err(Into::into).and_then(|made| shared.keep(made));
        let response = match &outcome {
            Ok(app) => Redirect::to(&format!("{}/installations/new", app.html_url)).into_response(),
            Err(error) => (StatusCode::BAD_GATEWAY, error.to_string()).into_response(),
        };
        let _ = shared.outcome.try_send(outcome);
        response
    });
    let response = convert.await;
    response.unwrap_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response())
}

impl Shared {
    fn manifest(&self) -> String {
        let features = Features {
            webhooks: self.setup.webhook_url.is_some(),
            check_run: self.setup.check_run,
        };
        let mut manifest = json!({
            "name": self.setup.name,
            "url": self.github.endpoints().web_url(),
            "description": "Shows on each pull request what its CI jobs connected to.",
            "redirect_url": format!("http://{}/done", self.address),
            "public": false,
            "default_permissions": features.permissions(),
        });
        if let Some(mut url) = self.setup.webhook_url.clone() {
            if url.path() == "/" {
                url.set_path(crate::webhooks::PATH);
            }
            manifest["hook_attributes"] = json!({"url": url, "active": true});
            manifest["default_events"] = json!(webhook::EVENTS);
        }
        if let Some(url) = &self.setup.public_url {
            manifest["url"] = json!(url.to_string());
            manifest["callback_urls"] = json!([format!("{url}{SIGN_IN_CALLBACK}")]);
        }
        manifest.to_string()
    }

    fn keep(&self, made: NewApp) -> Result<App, SetupError> {
        let (setup, endpoints) = (&self.setup, self.github.endpoints());
        // JSON's strings, numbers and booleans are TOML's too.
        let mut settings = vec![
            ("github-url", json!(endpoints.web_url())),
            ("github-api-url", json!(endpoints.api_url())),
            ("github-app-id", json!(made.app.id)),
        ];
        let key = setup.write(KEY, &made.pem)?;
        settings.push(("github-app-key-file", json!(key.to_string_lossy())));
        let secret = setup.write(CLIENT_SECRET, &made.client_secret)?;
        settings.push(("github-client-id", json!(made.client_id)));
        settings.push(("github-client-secret-file", json!(secret.to_string_lossy())));
        settings
            .extend((setup.public_url.as_ref()).map(|url| ("public-url", json!(url.to_string()))));
        if let (Some(secret), Some(_)) = (&made.webhook_secret, &setup.webhook_url) {
            let path = setup.write(WEBHOOK_SECRET, secret)?;
            settings.push(("webhook-secret-file", json!(path.to_string_lossy())));
        }
        if setup.check_run {
            settings.push(("check-run", json!(true)));
        }
        let lines = settings
            .iter()
            .map(|(key, value)| format!("{key} = {value}"));
        let lines: Vec<_> = lines.collect();
        setup.write(SETTINGS, &(lines.join("\n") + "\n"))?;
        Ok(made.app)
    }
}

impl Setup {
    /// Makes a file that only its owner can read, and never replaces one.
    fn write(&self, name: &str, text: &str) -> Result<PathBuf, SetupError> {
        let path = self.folder.join(name);
        let mut options = OpenOptions::new();
        let file = options.write(true).create_new(true).mode(0o600).open(&path);
        let written = file.and_then(|mut file| {
            file.write_all(text.as_bytes())?;
            file.sync_all()
        });
        written.map_err(in_file(&path))?;
        Ok(path)
    }
}
