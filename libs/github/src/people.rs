//! Who a visitor is, and who may see a repository.

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use http::{Method, Request, header};
use ring::digest::{SHA256, digest};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use url::{Url, form_urlencoded};

use crate::{
    call::Call,
    client::Client,
    credentials::Credentials,
    error::{ConfigError, Error, optional},
    names::RepoName,
    repository::Repository,
    types::{Id, Repo, User},
};

/// Below the pages' public URL, where GitHub sends back someone who has signed in.
pub const SIGN_IN_CALLBACK: &str = "/auth/callback";

/// The App as the client of GitHub's user authorisation.
pub struct OAuthClient {
    id: String,
    secret: SecretString,
}

/// A repository as GitHub has it now.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Visibility {
    /// A name may pass to another repository, so compare this.
    pub id: u64,
    pub name: RepoName,
    /// Whether someone with no account can read it.
    pub is_public: bool,
}

/// A person's role in a repository. On a public one, everybody has `Read`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Permission {
    None,
    Read,
    Triage,
    Write,
    Maintain,
    Admin,
}

impl OAuthClient {
    /// Space around either, as a file leaves it, is dropped.
    pub fn new(id: &str, secret: &str) -> Result<Self, ConfigError> {
        let (id, secret) = (id.trim(), secret.trim());
        let usable = |text: &str| !text.is_empty() && text.bytes().all(|b| b.is_ascii_graphic());
        if !usable(id) || !usable(secret) {
            let cause = "the client id or secret is empty, or holds characters that none has";
            return Err(ConfigError(cause.to_owned()));
        }
        let (id, secret) = (id.to_owned(), secret.into());
        Ok(Self { id, secret })
    }
}

impl Client {
    /// Where a person signs in. GitHub then sends them to `callback` with `state` and a code,
    /// which works only together with `verifier` (PKCE).
    pub fn sign_in_url(
        &self,
        app: &OAuthClient,
        callback: &str,
        state: &str,
        verifier: &str,
    ) -> Url {
        let challenge = URL_SAFE_NO_PAD.encode(digest(&SHA256, verifier.as_bytes()));
        let mut url = self.oauth_url("authorize");
        url.query_pairs_mut().extend_pairs([
            ("client_id", app.id.as_str()),
            ("redirect_uri", callback),
            ("state", state),
            ("code_challenge", &challenge),
            ("code_challenge_method", "S256"),
        ]);
        url
    }

    /// Who was given the code. Their token is used for this alone, and dropped.
    pub async fn signed_in_user(
        &self,
        app: &OAuthClient,
        callback: &str,
        code: &str,
        verifier: &str,
    ) -> Result<User, Error> {
        #[derive(Deserialize)]
        struct Grant {
            access_token: Option<String>,
            #[serde(default)]
            error: String,
        }
        let form = form_urlencoded::Serializer::new(String::new())
            .append_pair("client_id", &app.id)
            .append_pair("client_secret", app.secret.expose_secret())
            .append_pair("redirect_uri", callback)
            .append_pair("code", code)
            .append_pair("code_verifier", verifier)
            .finish();
        let call = Call::new(Method::POST, self.oauth_url("access_token"));
        let request = Request::post(call.url.as_str())
            .header(header::ACCEPT, "application/json")
            .header(header::CONTENT_TYPE, "application/x-www-form-urlencoded")
            .header(header::USER_AGENT, "runprint")
            .body(form.into());
        let request = request.map_err(|error| call.unreadable(&error))?;
        let grant: Grant = call.read(&self.send_to_site(&call, request).await?)?;
        // A refusal comes with status 200.
        let refused = || call.unreadable(&grant.error);
        let token = grant.access_token.as_deref().ok_or_else(refused)?;
        let token = Credentials::token(token).map_err(|error| call.unreadable(&error))?;
        let user = self.acting_as(token).user().await?;
        user.ok_or_else(|| call.unreadable(&"its token is nobody's"))
    }

    /// Whose token this client has. `None` if it is no person's: wrong, expired, or a workflow's.
    pub async fn user(&self) -> Result<Option<User>, Error> {
        match self.fetch(&self.get(["user"])).await {
            Err(Error::Refused {
                status: 401 | 403, ..
            }) => Ok(None),
            user => user.map(Some),
        }
    }

    fn oauth_url(&self, action: &str) -> Url {
        let url = format!("{}/login/oauth/{action}", self.endpoints().web_url());
        url.parse().expect("a URL with a longer path")
    }
}

impl Repository<'_> {
    /// `None` if GitHub shows us no repository of this name.
    pub async fn visibility(&self) -> Result<Option<Visibility>, Error> {
        #[derive(Deserialize)]
        struct Described {
            #[serde(flatten)]
            repo: Repo,
            private: bool,
            visibility: Option<String>,
        }
        let call = self.read(&self.name, &[]);
        let Some(found) = seen(self.client.fetch::<Described>(&call).await)? else {
            return Ok(None);
        };
        let mut is_public = !found.private && found.visibility.is_none_or(|v| v == "public");
        // An Enterprise Server in private mode calls public what only its own users can read.
        if is_public && self.client.endpoints().host() != "github.com" {
            let call = self.read(&found.repo.full_name, &[]);
            is_public = match self.client.acting_as(Credentials::None).send(&call).await {
                Err(Error::Refused { .. }) => false,
                answer => answer.map(|_| true)?,
            };
        }
        Ok(Some(Visibility {
            id: found.repo.id,
            name: found.repo.full_name,
            is_public,
        }))
    }

    pub async fn default_branch(&self) -> Result<String, Error> {
        #[derive(Deserialize)]
        struct Described {
            default_branch: String,
        }
        let call = self.read(&self.name, &[]);
        Ok(self.client.fetch::<Described>(&call).await?.default_branch)
    }

    /// The highest role that the person has through any grant.
    pub async fn permission(&self, login: &str, user_id: u64) -> Result<Permission, Error> {
        #[derive(Deserialize)]
        struct Granted {
            permission: String,
            role_name: Option<String>,
            user: Option<Id>,
        }
        let call = self.read(&self.name, &["collaborators", login, "permission"]);
        let role = seen(self.client.fetch::<Granted>(&call).await)?;
        // A login that was given up may be someone else's by now.
        let role = role.filter(|role| role.user.as_ref().is_some_and(|user| user.id == user_id));
        Ok(role.map_or(Permission::None, |role| {
            match (role.permission.as_str(), role.role_name.as_deref()) {
                ("admin", _) => Permission::Admin,
                ("write", Some("maintain")) => Permission::Maintain,
                ("write", _) => Permission::Write,
                ("read", Some("triage")) => Permission::Triage,
                ("read", _) => Permission::Read,
                _ => Permission::None,
            }
        }))
    }

    fn read(&self, name: &RepoName, below: &[&str]) -> Call<'_> {
        let path = ["repos"].into_iter().chain(name.as_str().split('/'));
        Call {
            repository: Some(&self.name),
            ..self.client.get(path.chain(below.iter().copied()))
        }
    }
}

fn seen<T>(result: Result<T, Error>) -> Result<Option<T>, Error> {
    match result {
        Err(Error::NotInstalled { .. }) => Ok(None),
        other => optional(other),
    }
}
