//! Checks a request's fields. Each refusal names its field.

use std::fmt::Display;

use runprint_diff::Aliases;
use runprint_model::{
    ProfileId, Timestamp,
    search::Criteria,
    text::visible,
    time,
    v1::{self, ProfileFilter},
};
use runprint_store::search::{Filter, Scope};
use tonic::Status;

use crate::access::Reader;

const MAX_NAME_BYTES: usize = 1024;
const MAX_ALIASES: usize = 100;

pub fn invalid(field: &str, cause: impl Display) -> Status {
    Status::invalid_argument(format!("{field}: {cause}"))
}

fn quoted(text: &str) -> String {
    format!("\"{:.100}\"", visible(text))
}

pub fn profile_id(field: &str, text: &str) -> Result<ProfileId, Status> {
    text.parse().map_err(|error| invalid(field, error))
}

fn is_allowed(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"._-".contains(&byte)
}

/// A name in which `*` stands for any text.
pub fn repository_pattern(text: &str) -> Result<String, Status> {
    if text.len() > 201 || !text.bytes().all(|it| is_allowed(it) || b"*/".contains(&it)) {
        let cause = format!("{} is not a pattern such as OWNER/*", quoted(text));
        return Err(invalid("repository", cause));
    }
    Ok(text.to_ascii_lowercase())
}

/// The refusal depends on the name alone, so it does not tell what exists. An empty answer
/// in its place would look like a clean one.
pub fn repository<'a>(reader: &Reader, name: &'a str) -> Result<&'a str, Status> {
    let is_part = |part: &str| (1..=100).contains(&part.len()) && part.bytes().all(is_allowed);
    let parts = name.split_once('/');
    if !parts.is_some_and(|(owner, own)| is_part(owner) && is_part(own)) {
        let cause = format!("{} is not OWNER/NAME", quoted(name));
        return Err(invalid("repository", cause));
    }
    if !reader.may_read(name) {
        let cause = format!("the token does not cover {name}");
        return Err(Status::permission_denied(cause));
    }
    Ok(name)
}

pub fn commit_prefix(field: &str, text: &str) -> Result<String, Status> {
    if (7..=64).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return Ok(text.to_ascii_lowercase());
    }
    let cause = "is not a commit id, or at least its first 7 hex digits";
    Err(invalid(field, format!("{} {cause}", quoted(text))))
}

pub fn criteria(asked: &v1::Criteria) -> Result<Criteria, Status> {
    asked.try_into().map_err(|error| invalid("criteria", error))
}

pub fn aliases(installed: &[String], patterns: &[String]) -> Result<Aliases, Status> {
    if patterns.len() > MAX_ALIASES {
        return Err(invalid(
            "aliases",
            format!("at most {MAX_ALIASES} are taken"),
        ));
    }
    Aliases::new(&[installed, patterns].concat()).map_err(|error| invalid("aliases", error))
}

/// Of all repositories.
pub fn period(since: Option<Timestamp>, until: Option<Timestamp>) -> Result<Scope, Status> {
    let milliseconds = |field, time: Option<Timestamp>| {
        let refuse = || invalid(field, "it is no time between the years 0 and 9999");
        let instant = time.map(|time| time::to_instant(time).ok_or_else(refuse));
        Ok::<_, Status>(instant.transpose()?.map(jiff::Timestamp::as_millisecond))
    };
    let since_ms = milliseconds("since", since)?;
    let until_ms = milliseconds("until", until)?;
    if since_ms
        .zip(until_ms)
        .is_some_and(|(since, until)| since >= until)
    {
        return Err(invalid("since", "it must be before `until`"));
    }
    Ok(Scope {
        since_ms,
        until_ms,
        ..Scope::default()
    })
}

/// All of it but the repository.
pub fn filter(asked: &ProfileFilter) -> Result<Filter, Status> {
    if asked.pull_request != 0 && asked.repository.is_empty() {
        return Err(invalid("pull_request", "it needs a repository"));
    }
    let name = |field, text: &String| match text.len() {
        0 => Ok(None),
        1..=MAX_NAME_BYTES => Ok(Some(text.clone())),
        _ => Err(invalid(field, "it is longer than any name")),
    };
    let commit = Some(&asked.commit_sha).filter(|text| !text.is_empty());
    let commit = commit.map(|text| commit_prefix("commit_sha", text));
    Ok(Filter {
        commit: commit.transpose()?,
        pull_request: Some(asked.pull_request).filter(|number| *number != 0),
        run_id: Some(asked.run_id).filter(|id| *id != 0),
        workflow: name("workflow", &asked.workflow)?,
        job: name("job", &asked.job)?,
        matching: asked.criteria.as_ref().map(criteria).transpose()?,
    })
}
