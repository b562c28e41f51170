//! Tries the credentials, and says what stands between them and a comment. It writes nothing.

use runprint_github::{Author, Client, Error, Installation, RepoName, webhook};
use runprint_model::CommitSha;

use super::Features;

#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize)]
pub struct Remark {
    pub ok: bool,
    pub text: String,
}

fn good(text: String) -> Remark {
    Remark { ok: true, text }
}

fn bad(text: String) -> Remark {
    Remark { ok: false, text }
}

pub async fn verify(github: &Client, features: Features, repositories: &[RepoName]) -> Vec<Remark> {
    let account = match github.author().await {
        Ok(Author::App(_) | Author::Workflow) => verify_app(github, features).await,
        Ok(Author::User(user)) => {
            let login = &user.login;
            let text = format!("the token is {login}'s; only a comment can show that it may write");
            Ok(vec![good(text)])
        }
        Err(error) => Err(error),
    };
    let mut remarks = match account {
        Ok(remarks) => remarks,
        Err(error) => return vec![bad(format!("the credentials cannot be used: {error}"))],
    };
    for name in repositories {
        remarks.push(match read(github, name).await {
            Ok(()) => good(format!("{name}: its pull requests and runs can be read")),
            Err(error) => bad(format!("{name}: {error}")),
        });
    }
    remarks
}

async fn verify_app(github: &Client, features: Features) -> Result<Vec<Remark>, Error> {
    let app = github.app().await?;
    let mut remarks = vec![good(format!("the key is that of {}[bot]", app.slug))];
    for event in webhook::EVENTS {
        if features.webhooks && !app.events.iter().any(|own| own == event) {
            remarks.push(bad(format!("the App must subscribe to the {event} event")));
        }
    }
    let installations = github.installations().await?;
    if installations.is_empty() {
        let place = format!("{}/installations/new", app.html_url);
        remarks.push(bad(format!("the App is not installed: do so at {place}")));
    }
    let each = installations.iter();
    remarks.extend(each.map(|installation| verify_installation(installation, features)));
    Ok(remarks)
}

fn verify_installation(installation: &Installation, features: Features) -> Remark {
    let account = installation.account();
    if installation.suspended_at.is_some() {
        return bad(format!("the installation on {account} is suspended"));
    }
    let lacks = |(name, level): &(&str, &str)| {
        let held = installation.permissions.get(*name);
        !held.is_some_and(|held| held == level || held == "write")
    };
    let lacking = features.permissions().into_iter().filter(lacks);
    let lacking: Vec<_> = lacking
        .map(|(name, level)| format!("{name}: {level}"))
        .collect();
    if lacking.is_empty() {
        return good(format!(
            "the installation on {account} has every permission"
        ));
    }
    let lacking = lacking.join(", ");
    bad(format!(
        "the installation on {account} lacks {lacking}; add that to the App, and accept it there"
    ))
}

async fn read(github: &Client, name: &RepoName) -> Result<(), Error> {
    let api = github.repository(name.clone());
    let no_commit: CommitSha = "0".repeat(40).parse().expect("40 digits");
    api.pull_requests_since(github.clock().now()).await?;
    api.runs(&no_commit).await.map(drop)
}
