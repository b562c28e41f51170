//! The App, its installations and tokens, and the one plain token.

use std::{
    collections::{BTreeMap, HashMap},
    process::Command,
    sync::LazyLock,
    time::Duration,
};

use base64::{
    Engine,
    engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD},
};
use jiff::Timestamp;
use ring::signature::{RSA_PKCS1_2048_8192_SHA256, RsaKeyPair, UnparsedPublicKey};
use serde_json::{Value, json};

use crate::{FakeGitHub, api::Reply, state::State};

/// A user's token that may do anything but write check runs.
pub const TOKEN: &str = "ghp_madeUpForTests";
/// A reporting workflow's own, which cannot ask who it is.
pub const WORKFLOW_TOKEN: &str = "ghs_madeUpForAWorkflow";
pub(crate) const TOKEN_USER: &str = "operator";
pub(crate) const APP_ID: u64 = 4242;
pub(crate) const APP_SLUG: &str = "runprint";
pub(crate) const APP_USER: &str = "runprint[bot]";
const TOKEN_LIFE: Duration = Duration::from_hours(1);

/// In PKCS#1, as GitHub hands keys out. Made anew, so that no key is ever committed.
pub(crate) static PRIVATE_KEY: LazyLock<String> = LazyLock::new(|| {
    let mut openssl = Command::new("openssl");
    let output = openssl.args(["genrsa", "-traditional", "2048"]).output();
    let output = output.expect("run openssl");
    assert!(output.status.success(), "openssl genrsa: {output:?}");
    String::from_utf8(output.stdout).expect("PEM is text")
});

pub(crate) static KEY_PAIR: LazyLock<RsaKeyPair> = LazyLock::new(|| {
    let lines = PRIVATE_KEY.lines().filter(|line| !line.starts_with('-'));
    let der = STANDARD.decode(lines.collect::<String>()).expect("base64");
    RsaKeyPair::from_der(&der).expect("an RSA key")
});

pub struct App {
    pub id: u64,
    pub private_key: String,
}

#[derive(Default)]
pub(crate) struct Accounts {
    pub permissions: BTreeMap<String, String>,
    pub events: Vec<String>,
    /// The owners that installed the App. An installation's id is its position plus one.
    pub installations: Vec<String>,
    pub tokens: HashMap<String, (String, Timestamp)>,
    /// Manifests that a person has accepted, by their one-time codes.
    pub manifests: HashMap<String, Value>,
}

#[derive(Clone, PartialEq)]
pub(crate) enum Caller {
    Nobody,
    User,
    /// Someone with a token of their own, which only says who they are.
    Person(String),
    App,
    Installation(String),
    Workflow,
}

impl Caller {
    pub fn login(&self) -> &'static str {
        match self {
            Self::Nobody | Self::User | Self::Person(_) => TOKEN_USER,
            Self::App | Self::Installation(_) => APP_USER,
            Self::Workflow => "github-actions[bot]",
        }
    }

    /// Whose rate limit the request counts against.
    pub fn account(&self) -> &str {
        match self {
            Self::Installation(name) | Self::Person(name) => name,
            _ => self.login(),
        }
    }
}

impl FakeGitHub {
    /// Registers the App with permissions such as `("actions", "read")`, or changes them.
    pub fn register_app(&self, permissions: &[(&str, &str)]) -> App {
        let owned = |&(name, level): &(&str, &str)| (name.to_owned(), level.to_owned());
        self.state().accounts.permissions = permissions.iter().map(owned).collect();
        App {
            id: APP_ID,
            private_key: PRIVATE_KEY.clone(),
        }
    }

    pub fn subscribe_app(&self, events: &[&str]) {
        self.state().accounts.events = events.iter().map(|&event| event.to_owned()).collect();
    }

    pub fn install_app(&self, owner: &str) {
        self.state().accounts.installations.push(owner.to_owned());
    }

    /// Removes the installation. Installing again gives it another id.
    pub fn uninstall_app(&self, owner: &str) {
        let accounts = &mut self.state().accounts;
        accounts.tokens.retain(|_, (holder, _)| holder != owner);
        for holder in &mut accounts.installations {
            if holder == owner {
                holder.clear();
            }
        }
    }

    /// Ends every installation token before its time.
    pub fn expire_tokens(&self) {
        self.state().accounts.tokens.clear();
    }
}

impl State {
    pub(crate) fn authenticate(&self, authorization: Option<&str>) -> Result<Caller, Reply> {
        let Some(authorization) = authorization else {
            return Ok(Caller::Nobody);
        };
        let token = authorization.strip_prefix("Bearer ").unwrap_or_default();
        if let Some(login) = self.people.tokens.get(token) {
            return Ok(Caller::Person(login.clone()));
        }
        match self.accounts.tokens.get(token) {
            Some((owner, expiry)) if self.now() < *expiry => {
                Ok(Caller::Installation(owner.clone()))
            }
            None if token == WORKFLOW_TOKEN => Ok(Caller::Workflow),
            None if token == TOKEN => Ok(Caller::User),
            None if self.is_app_jwt(token) == Some(true) => Ok(Caller::App),
            _ => Err(Reply::error(401, "Bad credentials")),
        }
    }

    fn is_app_jwt(&self, token: &str) -> Option<bool> {
        let (signed, signature) = token.rsplit_once('.')?;
        let (header, claims) = signed.split_once('.')?;
        let decode = |part| URL_SAFE_NO_PAD.decode(part).ok();
        let header: Value = serde_json::from_slice(&decode(header)?).ok()?;
        let claims: Value = serde_json::from_slice(&decode(claims)?).ok()?;
        let key = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, KEY_PAIR.public());
        key.verify(signed.as_bytes(), &decode(signature)?).ok()?;
        let now = self.now().as_second();
        Some(
            header["alg"] == "RS256"
                && claims["iss"].to_string().trim_matches('"').parse() == Ok(APP_ID)
                && claims["iat"].as_i64()? <= now
                && (now + 1..=now + 600).contains(&claims["exp"].as_i64()?),
        )
    }

    pub(crate) fn issue_token(&mut self, installation: usize) -> Reply {
        let owners = &self.accounts.installations;
        let owner = owners.get(installation.wrapping_sub(1));
        let Some(owner) = owner.filter(|owner| !owner.is_empty()).cloned() else {
            return Reply::not_found();
        };
        // Far longer than the 40 characters that tokens once had.
        let token = format!("ghs_{APP_ID}_{}", self.next_sha().repeat(12));
        let expiry = self.now() + TOKEN_LIFE;
        self.accounts.tokens.insert(token.clone(), (owner, expiry));
        let expires_at = crate::shapes::time(expiry);
        let permissions = &self.accounts.permissions;
        let body = json!({"token": token, "expires_at": expires_at, "permissions": permissions});
        Reply::json(201, body)
    }

    pub(crate) fn permits(&self, caller: &Caller, permission: &str, level: &str) -> bool {
        match caller {
            Caller::User => return permission != "checks",
            Caller::Workflow => {
                return level == "read" || ["checks", "pull_requests"].contains(&permission);
            }
            _ => {}
        }
        let held = self.accounts.permissions.get(permission);
        held.is_some_and(|held| held == level || held == "write")
    }
}
