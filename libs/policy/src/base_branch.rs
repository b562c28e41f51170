//! Reads a policy from the base branch, so that a pull request cannot allow itself.

use std::{
    env,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, bail};
use runprint_model::{saved::DecodeError, text::visible};

use crate::policy::MAX_POLICY_BYTES;

/// The base branch, if this is a GitHub Actions job and `path` may be a pull request's file.
pub fn revision_for(path: &Path) -> anyhow::Result<Option<String>> {
    let base = env::var("GITHUB_BASE_REF").ok().filter(|b| !b.is_empty());
    let in_actions = base.is_some() || env::var("GITHUB_ACTIONS").is_ok_and(|set| set == "true");
    if !in_actions || is_outside_checkout(path) {
        return Ok(None);
    }
    // A review, a merge queue and a push check out the pull request's files too.
    let base = base.context(
        "this job's event names no base branch, and its checkout may be the pull request's; \
         say where to read the policy, as in --policy-ref refs/remotes/origin/main",
    )?;
    // In full, so that a tag or branch named origin/main cannot stand in for it.
    Ok(Some(format!("refs/remotes/origin/{base}")))
}

fn is_outside_checkout(path: &Path) -> bool {
    let mut checkouts = [
        env::var_os("GITHUB_WORKSPACE").map(PathBuf::from),
        top_level(),
    ]
    .into_iter()
    .flatten();
    let inside = |root: PathBuf| path.starts_with(&root) || locate(path).starts_with(real(&root));
    path == Path::new("-") || (path.is_absolute() && !checkouts.any(inside))
}

/// The file as it is in `revision`; `None` if the revision has no such file.
pub fn read(revision: &str, path: &Path) -> anyhow::Result<Option<Vec<u8>>> {
    let commit = object(&format!("{revision}^{{commit}}")).context(
        "git cannot find that revision; fetch it first, as in \
         `git fetch --depth=1 origin \"+refs/heads/$GITHUB_BASE_REF:refs/remotes/origin/$GITHUB_BASE_REF\"`",
    )?;
    // The path is never resolved inside the checkout, whose links are the pull request's.
    let in_tree = if path.is_relative() {
        Path::new(".").join(path)
    } else {
        let root = top_level().context("git finds no work tree here")?;
        let located = locate(path);
        let relative = path
            .strip_prefix(&root)
            .or_else(|_| located.strip_prefix(&root));
        relative
            .context("the path is outside the repository")?
            .to_owned()
    };
    let Ok(blob) = object(&format!("{commit}:{}", in_tree.display())) else {
        return Ok(None);
    };
    let size: usize = git_line(&["cat-file", "-s", &blob])?.parse()?;
    let limit = MAX_POLICY_BYTES;
    anyhow::ensure!(size <= limit, DecodeError::TooLarge { limit });
    git(&["cat-file", "blob", &blob]).map(Some)
}

/// Resolves the links in an absolute path up to the checkout, and none below it.
fn locate(path: &Path) -> PathBuf {
    let root = top_level();
    let entry = path
        .ancestors()
        .filter(|above| Some(real(above)) == root)
        .last();
    match (entry.and_then(|entry| path.strip_prefix(entry).ok()), &root) {
        (Some(below), Some(root)) => root.join(below),
        _ => real(path),
    }
}

fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

fn top_level() -> Option<PathBuf> {
    git_line(&["rev-parse", "--show-toplevel"])
        .ok()
        .map(PathBuf::from)
}

fn object(name: &str) -> anyhow::Result<String> {
    git_line(&["rev-parse", "--verify", "--end-of-options", name])
}

fn git_line(arguments: &[&str]) -> anyhow::Result<String> {
    Ok(String::from_utf8(git(arguments)?)?.trim_end().to_owned())
}

fn git(arguments: &[&str]) -> anyhow::Result<Vec<u8>> {
    let output = Command::new("git").args(arguments).output();
    let output = output.context("git could not be run")?;
    if !output.status.success() {
        bail!(visible(String::from_utf8_lossy(&output.stderr).trim()));
    }
    Ok(output.stdout)
}
