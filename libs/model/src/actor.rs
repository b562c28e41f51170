//! Who did something: the step, the lineage and the package.

use std::{borrow::Cow, rc::Rc, sync::LazyLock};

use foldhash::HashMap;

use crate::{
    inventory::is_action,
    names,
    v1::{Lineage, Package, Profile, UsedAction},
};

/// The process behind an activity.
#[derive(Debug, Clone)]
pub struct Actor<'a> {
    ancestry: Rc<Ancestry<'a>>,
    pub lineage: Option<&'a Lineage>,
    package: Option<&'a Package>,
    /// What its action's ref resolved to. Empty if it has none, or that is unknown.
    pub commit: &'a str,
    /// As it is shown.
    pub step: Option<Cow<'a, str>>,
}

/// Many activities share an ancestry, so what follows from its names is worked out once.
#[derive(Debug)]
struct Ancestry<'a> {
    recorded: Vec<&'a str>,
    shown: Vec<&'a str>,
    job_root: Option<usize>,
    path_key: String,
    programs_key: String,
}

impl<'a> Ancestry<'a> {
    fn new(recorded: &'a [String]) -> Self {
        let mut recorded: Vec<_> = recorded.iter().map(String::as_str).collect();
        if recorded.is_empty() {
            recorded.push(names::UNKNOWN_PROCESS);
        }
        let job_root = names::job_root(&recorded);
        let (mut path_key, mut programs_key) = (String::new(), String::new());
        let path = &recorded[job_root.unwrap_or(0)..];
        for (level, name) in path.iter().enumerate() {
            let key = names::process_key(name);
            // No file's name has a slash.
            path_key.extend(["/", &key]);
            let family = names::program_family(&key);
            if level + 1 == path.len() || !names::is_launcher(family) {
                programs_key.extend(["/", family]);
            }
        }
        Self {
            shown: recorded.iter().copied().map(names::process).collect(),
            recorded,
            job_root,
            path_key,
            programs_key,
        }
    }
}

impl<'a> Actor<'a> {
    /// The place of the job's root in the ancestry, unless the process is outside the job.
    pub fn job_root(&self) -> Option<usize> {
        self.ancestry.job_root
    }

    /// The display names of all its ancestors and of itself, root first. Never empty.
    pub fn ancestry(&self) -> &[&'a str] {
        &self.ancestry.shown
    }

    /// The ancestry from the job's root down; all of it for a process outside the job.
    pub fn path(&self) -> &[&'a str] {
        &self.ancestry.shown[self.job_root().unwrap_or(0)..]
    }

    /// The path with the names as they were recorded.
    pub fn recorded_path(&self) -> &[&'a str] {
        &self.ancestry.recorded[self.job_root().unwrap_or(0)..]
    }

    /// The path without what differs from run to run.
    pub fn path_key(&self) -> &str {
        &self.ancestry.path_key
    }

    /// The same without versions, and without the shells and wrappers that only started another.
    pub fn programs_key(&self) -> &str {
        &self.ancestry.programs_key
    }

    /// Its own name without a version or what differs from run to run.
    pub fn program_family(&self) -> &str {
        self.programs_key().rsplit('/').next().unwrap_or_default()
    }

    pub fn script_label(&self) -> Option<String> {
        script_label(self.lineage?)
    }

    /// Such as `curl of npm:tool@1.0.0`.
    pub fn label(&self) -> String {
        of_package(self.program().to_owned(), self.package())
    }

    /// Its own name, as it was recorded.
    pub fn program(&self) -> &'a str {
        self.ancestry.recorded[self.ancestry.recorded.len() - 1]
    }

    /// How many of its names, from the end, are the workload's.
    pub fn attributed(&self) -> usize {
        self.lineage.map_or(0, |it| it.attributed as usize)
    }

    pub fn pid(&self) -> u32 {
        self.lineage.map_or(0, |lineage| lineage.pid)
    }

    pub fn package(&self) -> Option<&'a Package> {
        self.package
    }
}

/// Makes the actors of one profile.
pub struct Actors<'a> {
    steps: HashMap<u32, Cow<'a, str>>,
    ancestries: HashMap<&'a [String], Rc<Ancestry<'a>>>,
    commits: HashMap<&'a Package, &'a str>,
}

impl<'a> Actors<'a> {
    pub fn new(profile: &'a Profile) -> Self {
        let steps = profile.steps.iter().filter(|step| step.id != 0);
        let steps = steps.filter_map(|step| Some((step.id, names::step(&step.name)?)));
        let actions = profile.actions.iter();
        let commits = actions.filter_map(|it| Some((it.package.as_ref()?, &*it.commit_sha)));
        Self {
            commits: commits.collect(),
            steps: steps.collect(),
            ancestries: HashMap::default(),
        }
    }

    pub fn of(&mut self, lineage: Option<&'a Lineage>) -> Actor<'a> {
        let recorded = lineage.map_or(&[][..], |lineage| &lineage.ancestry);
        let known = self.ancestries.entry(recorded);
        let package = lineage.and_then(|it| it.package.as_ref());
        let commit = package.and_then(|it| self.commits.get(it));
        Actor {
            package,
            commit: commit.copied().unwrap_or_default(),
            ancestry: Rc::clone(known.or_insert_with(|| Ancestry::new(recorded).into())),
            lineage,
            step: lineage.and_then(|lineage| self.steps.get(&lineage.step).cloned()),
        }
    }

    /// The runner, which fetches an action before any of its processes is there.
    pub fn of_action(&mut self, used: &'a UsedAction) -> Actor<'a> {
        static RUNNER: LazyLock<[String; 1]> = LazyLock::new(|| [names::WORKER.to_owned()]);
        Actor {
            ancestry: Ancestry::new(&*RUNNER).into(),
            package: used.package.as_ref(),
            commit: &used.commit_sha,
            ..self.of(None)
        }
    }
}

/// Such as `node bin/cli.js of npm:tool@1.0.0`. Within a package's install script, that says more.
pub fn script_label(lineage: &Lineage) -> Option<String> {
    let own = lineage.package.as_ref();
    let script = lineage
        .script
        .as_ref()
        .filter(|_| own.is_none_or(is_action))?;
    Some(of_package(
        format!("{} {}", script.program, script.path),
        script.package.as_ref().filter(|it| Some(*it) != own),
    ))
}

fn of_package(text: String, package: Option<&Package>) -> String {
    match package {
        Some(package) => format!("{text} of {}", package_label(package)),
        None => text,
    }
}

/// Such as `npm:esbuild@0.25.0`.
pub fn package_label(package: &Package) -> String {
    match package.version.as_str() {
        "" => package_name(package),
        version => format!("{}@{version}", package_name(package)),
    }
}

/// Such as `npm:esbuild`.
pub fn package_name(package: &Package) -> String {
    format!("{}:{}", package.ecosystem, package.name)
}
