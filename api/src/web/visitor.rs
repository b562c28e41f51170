//! Who is asking, and what they may see of a repository.

use std::sync::Arc;

use axum::{
    extract::FromRequestParts,
    http::{HeaderMap, Uri, header, request::Parts},
};
use runprint_diff::Aliases;
use runprint_github::{Client, Credentials, Permission, RepoName, Visibility};
use runprint_render::{Masks, Rules};
use runprint_store::{RepoId, pages::Session};

use super::{Failure, Site, session};
use crate::access::{Denied, Reader};

#[derive(Clone)]
pub struct Visitor {
    site: Site,
    rules: Arc<Rules>,
    identity: Identity,
    github: Option<Arc<Client>>,
    /// The route to come back to after signing in.
    here: String,
}

#[derive(Clone)]
enum Identity {
    Anonymous,
    User(User),
    Token(Reader),
}

/// Someone on GitHub. A login may change, or pass to another; the id does not.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct User {
    pub id: u64,
    pub login: String,
}

/// A repository that the visitor may see.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Repo {
    pub id: RepoId,
    pub name: RepoName,
    pub view: View,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum View {
    /// What anybody sees: only jobs that GitHub has confirmed, and with masks.
    Public,
    Full,
}

impl<S: Sync> FromRequestParts<S> for Visitor {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Failure> {
        let site: &Site = parts.extensions.get().ok_or(Failure::Unavailable)?;
        let visitor = Self::anonymous(site, site.rules().await?).at(&parts.uri);
        visitor.identify(&parts.headers).await
    }
}

/// `None` for a token that is no good, and an error if that cannot be told.
pub(super) fn admitted(result: Result<Reader, Denied>) -> Result<Option<Reader>, Failure> {
    match result {
        Err(Denied::Unavailable) => Err(Failure::Unavailable),
        other => Ok(other.ok()),
    }
}

impl Site {
    /// Whoever holds this GitHub token, which is kept no longer than the visitor.
    pub async fn visitor_of_github_token(&self, token: &str) -> Result<Visitor, Failure> {
        let lacking = || Failure::Forbidden("This service is not connected to GitHub.".to_owned());
        let github = self.github().ok_or_else(lacking)?;
        let token = Credentials::token(token).map_err(|_| Failure::SignInNeeded)?;
        let github = Arc::new(github.acting_as(token));
        let user = Box::pin(github.user()).await?;
        let user = user.ok_or(Failure::SignInNeeded)?;
        let (id, login) = (user.id, user.login);
        Ok(Visitor {
            identity: Identity::User(User { id, login }),
            github: Some(github),
            ..Visitor::anonymous(self, self.rules().await?)
        })
    }

    async fn visibility(&self, id: &RepoId, name: &RepoName) -> Option<Visibility> {
        self.0.authority.visibility(self.github()?, id, name).await
    }

    async fn role(&self, repo: &Visibility, user: &User) -> Option<Permission> {
        self.0
            .authority
            .role(self.github()?, repo, (user.id, &user.login))
            .await
    }
}

impl Visitor {
    pub(super) fn anonymous(site: &Site, rules: Arc<Rules>) -> Self {
        Self {
            site: site.clone(),
            rules,
            identity: Identity::Anonymous,
            github: None,
            here: String::new(),
        }
    }

    /// Every form posts to the address of a page.
    pub(super) fn at(mut self, uri: &Uri) -> Self {
        if let Some(route) = uri.path_and_query() {
            self.here = route.to_string();
        }
        self
    }

    pub(super) async fn identify(mut self, headers: &HeaderMap) -> Result<Self, Failure> {
        let (site, readers) = (&self.site, &self.site.0.readers);
        // Other schemes are for a proxy in front.
        let scheme = headers.get(header::AUTHORIZATION);
        let scheme = scheme.and_then(|value| value.as_bytes().get(..7));
        if scheme.is_some_and(|scheme| scheme.eq_ignore_ascii_case(b"bearer ")) {
            let reader = admitted(readers.authenticate(headers).await)?;
            self.identity = Identity::Token(reader.ok_or(Failure::SignInNeeded)?);
            return Ok(self);
        }
        let own_host = site.github().map(|github| github.endpoints().host());
        self.identity = match session::find(site, headers).await? {
            Some(Session::User {
                github_host,
                id,
                login,
            }) if own_host == Some(github_host.as_str()) => Identity::User(User { id, login }),
            Some(Session::Token(id)) => {
                admitted(readers.resume(&id).await)?.map_or(Identity::Anonymous, Identity::Token)
            }
            _ => Identity::Anonymous,
        };
        Ok(self)
    }

    pub fn site(&self) -> &Site {
        &self.site
    }

    /// GitHub with the visitor's own rights, if they came with a GitHub token.
    pub fn github(&self) -> Option<&Client> {
        self.github.as_deref()
    }

    pub fn is_anonymous(&self) -> bool {
        matches!(self.identity, Identity::Anonymous)
    }

    pub fn user(&self) -> Option<&User> {
        match &self.identity {
            Identity::User(user) => Some(user),
            _ => None,
        }
    }

    pub(super) fn reader(&self) -> Option<&Reader> {
        match &self.identity {
            Identity::Token(reader) => Some(reader),
            _ => None,
        }
    }

    /// This page's, without its query. Empty if there is no coming back to it.
    pub(super) fn route(&self) -> &str {
        let route = self.here.split('?').next().unwrap_or_default();
        if route.starts_with("/auth/") {
            ""
        } else {
            route
        }
    }

    /// Leads back to this page.
    pub fn sign_in_path(&self) -> String {
        let here = Some(self.here.as_str()).filter(|_| !self.route().is_empty());
        let next = ("next", here.unwrap_or_default());
        self.site.link("/auth/sign-in", &[next])
    }

    /// The repository `owner/name`, if it has a confirmed job and the visitor may see it.
    pub async fn repository(&self, name: &str) -> Result<Repo, Failure> {
        let name: RepoName = name.parse().map_err(|_| Failure::NotFound)?;
        let id = self
            .site
            .store()
            .latest_repository_named(name.as_str())
            .await?;
        self.repository_with_id(id.ok_or(Failure::NotFound)?).await
    }

    /// As [`Self::repository`], by its id.
    pub async fn repository_with_id(&self, id: RepoId) -> Result<Repo, Failure> {
        self.claimed_repository(id, "").await
    }

    /// The name that a job claims counts only until GitHub has confirmed one for the id.
    pub(super) async fn claimed_repository(
        &self,
        id: RepoId,
        claimed: &str,
    ) -> Result<Repo, Failure> {
        let known = self.site.store().repository(&id).await?;
        let name = known.as_ref().map_or(claimed, |known| &known.name);
        self.admit(id, name).await.ok_or(Failure::NotFound)
    }

    /// The one rule of who sees what.
    pub(super) async fn admit(&self, id: RepoId, name: &str) -> Option<Repo> {
        let name: RepoName = name.parse().ok()?;
        if self.reader().is_some_and(|r| r.may_read(name.as_str())) {
            let view = View::Full;
            return Some(Repo { id, name, view });
        }
        let site = &self.site;
        if site.0.settings.private_reports && self.user().is_none() {
            return None;
        }
        let found = site.visibility(&id, &name).await?;
        let role = match self.user() {
            Some(user) => site.role(&found, user).await,
            None => None,
        };
        // Every account can read a public repository, so reading makes nobody a member of it.
        let member = if found.is_public {
            Permission::Triage
        } else {
            Permission::Read
        };
        let view = if role.is_some_and(|role| role >= member) {
            View::Full
        } else if found.is_public && !site.0.settings.private_reports {
            View::Public
        } else {
            return None;
        };
        Some(Repo { id, name, view })
    }

    /// The visitor's role on GitHub. Only a user has one.
    pub async fn permission(&self, repo: &Repo) -> Result<Permission, Failure> {
        let Some(user) = self.user() else {
            return Ok(Permission::None);
        };
        let found = self.site.visibility(&repo.id, &repo.name).await;
        let found = found.ok_or(Failure::Unavailable)?;
        let role = self.site.role(&found, user).await;
        role.ok_or(Failure::Unavailable)
    }

    /// What keeps from the visitor all that a repository with this view does not show.
    pub fn masks(&self, view: View) -> &Masks {
        self.rules.masks_if(view == View::Public)
    }

    pub fn aliases(&self) -> &Aliases {
        &self.rules.aliases
    }
}
