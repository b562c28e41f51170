//! The actions that a job uses. The log says which refs are asked for, in the job message and in
//! each composite action's manifest, and apart from that which commits are fetched.

use runprint_model::{CommitSha, inventory::ACTION, v1::Installed};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::runner::{
    ACTION_PATH_VARIABLE, ACTION_REF_VARIABLE, ACTION_REPOSITORY_VARIABLE, ACTIONS_FOLDER,
};
use crate::sensors::processes::Environment;

const MAX_ACTIONS: usize = 1024;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reference {
    name: String,
    git_ref: String,
}

impl Reference {
    /// Those of a list of steps that use another repository's action.
    pub fn all_in(steps: &Value) -> Vec<Self> {
        let steps = steps.as_array().into_iter().flatten();
        let of_step = |step: &Value| {
            // The runner's later parser leaves `uses` as it was written.
            if let Some(uses) = step["uses"].as_str().or(step["uses"]["lit"].as_str()) {
                let (path, git_ref) = uses.split_once('@').filter(|_| !uses.contains(':'))?;
                let name: Vec<_> = path.split('/').take(2).collect();
                return Self::new(&name.join("/"), git_ref);
            }
            let reference = &step["reference"];
            Self::new(reference["name"].as_str()?, reference["ref"].as_str()?)
        };
        steps.filter_map(of_step).take(MAX_ACTIONS).collect()
    }

    fn new(name: &str, git_ref: &str) -> Option<Self> {
        (!name.is_empty() && !git_ref.is_empty()).then(|| Self {
            name: format!("{:.256}", name.to_ascii_lowercase()),
            git_ref: format!("{git_ref:.256}"),
        })
    }

    fn at(&self, commit: Option<&CommitSha>) -> Installed {
        Installed {
            ecosystem: ACTION.to_owned(),
            name: self.name.clone().into(),
            version: self.git_ref.clone().into(),
            commit_sha: commit.map(ToString::to_string).unwrap_or_default(),
        }
    }
}

/// An action's code is about to be downloaded, or taken from the runner's cache.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Fetch {
    /// The repository's present name, which a workflow need not use.
    name: String,
    commit: CommitSha,
}

impl Fetch {
    /// Only the name and the commit are kept, since a URL may hold a token.
    pub fn in_line(line: &str) -> Option<Self> {
        let (start, rest) = line.split_once(" '")?;
        let quoted = rest.split(['\'', '?']).next()?;
        let (name, commit) = match start {
            "Check if action archive" | "Checking if can symlink" => {
                let (name, commit) = quoted.split_once('@')?;
                (name.to_owned(), commit)
            }
            // …/OWNER/NAME/tarball/COMMIT, or with tar.gz in the place of tarball.
            "Save archive" => match quoted.rsplitn(5, '/').collect::<Vec<_>>()[..] {
                [commit, _, name, owner, _] => (format!("{owner}/{name}"), commit),
                _ => return None,
            },
            _ => return None,
        };
        Some(Self {
            name: name.to_ascii_lowercase(),
            commit: commit.parse().ok()?,
        })
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct UsedActions {
    /// In the order in which the runner fetches them, each with whether it has been reported.
    references: Vec<(Reference, bool)>,
    /// One action's fetch can have several lines, and the first counts.
    is_fetching: bool,
    #[serde(skip)]
    news: Vec<Installed>,
}

impl UsedActions {
    pub fn declare(&mut self, references: Vec<Reference>) {
        for reference in references {
            let is_known = self.references.iter().any(|(it, _)| *it == reference);
            if !is_known && self.references.len() < MAX_ACTIONS {
                self.references.push((reference, false));
            }
        }
    }

    pub fn fetch(&mut self, fetch: &Fetch) {
        if std::mem::replace(&mut self.is_fetching, true) {
            return;
        }
        let waiting = self.references.iter_mut().filter(|(_, told)| !told);
        // With no such name the repository was renamed, and it is the next one's turn.
        if let Some((reference, told)) = waiting.min_by_key(|(it, _)| it.name != fetch.name) {
            *told = true;
            self.news.push(reference.at(Some(&fetch.commit)));
        }
    }

    /// A fetch that named no commit has still had its turn.
    pub fn end_fetch(&mut self) {
        if !std::mem::take(&mut self.is_fetching) {
            let next = self.references.iter_mut().find(|(_, told)| !told);
            if let Some((reference, told)) = next {
                *told = true;
                self.news.push(reference.at(None));
            }
        }
    }

    pub fn take_news(&mut self) -> Vec<Installed> {
        std::mem::take(&mut self.news)
    }

    /// Those whose fetch was not seen.
    pub fn unresolved(&self) -> impl Iterator<Item = Installed> {
        let waiting = self.references.iter().filter(|(_, told)| !told);
        waiting.map(|(reference, _)| reference.at(None))
    }

    /// The action whose code runs in the step that began with this environment. Of a composite
    /// action's own scripts, the runner gives only the folder.
    pub fn of_step(&self, environment: &Environment) -> Option<Installed> {
        let [name, git_ref, path] = [
            ACTION_REPOSITORY_VARIABLE,
            ACTION_REF_VARIABLE,
            ACTION_PATH_VARIABLE,
        ]
        .map(|name| environment.text(name));
        let path = path.to_ascii_lowercase() + "/";
        let holds_path = |it: &&Reference| {
            let git_ref = it.git_ref.to_ascii_lowercase();
            path.contains(&format!("/{ACTIONS_FOLDER}/{}/{git_ref}/", it.name))
        };
        let mut known = self.references.iter().map(|(it, _)| it);
        let reference = Reference::new(&name, &git_ref).or_else(|| known.find(holds_path).cloned());
        Some(reference?.at(None))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_fetch_goes_to_its_reference_however_it_is_logged() {
        let step = |name, git_ref| json!({"reference": {"name": name, "ref": git_ref}});
        let mut used = UsedActions::default();
        used.declare(Reference::all_in(&json!([
            step("Acme/Tool", "v1"),
            {"reference": {"type": "script"}},
            step("acme/former-name", "release/v2"),
            step("acme/tool", "v1"),
            step("acme/packaged", "1.0.0"),
            step("acme/tool", "v2"),
            json!({"uses": {"lit": "acme/late/inner@v3"}}),
            json!({"uses": "docker://images.test/tool@sha256:0"}),
        ])));
        let [a, b, c] = ["a", "b", "c"].map(|digit| digit.repeat(40));
        for lines in [
            format!("Save archive 'https://api.github.test/repos/acme/tool/tarball/{a}' into x."),
            format!(
                "Check if action archive 'acme/renamed@{b}' already exists in cache directory 'x'
                Save archive 'https://codeload.github.test/acme/renamed/tar.gz/{b}?token=x' into x."
            ),
            "Save archive 'https://packages.github.test/v2/acme/packaged/blobs/sha256:0' into x."
                .into(),
            format!("Checking if can symlink 'acme/tool@{c}'"),
        ] {
            for fetch in lines.lines().filter_map(|it| Fetch::in_line(it.trim())) {
                used.fetch(&fetch);
            }
            used.end_fetch();
        }
        let all = used.take_news().into_iter().chain(used.unresolved());
        let text = |it: Installed| {
            let named = String::from_utf8([it.name, it.version].join(&b'@')).unwrap();
            format!("{named} {:.1}", it.commit_sha)
        };
        assert_eq!(
            all.map(text).collect::<Vec<_>>(),
            [
                "acme/tool@v1 a",
                "acme/former-name@release/v2 b",
                "acme/packaged@1.0.0 ",
                "acme/tool@v2 c",
                "acme/late@v3 "
            ]
        );
    }
}
