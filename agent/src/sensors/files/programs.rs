//! Who wrote what is run, and which script an interpreter runs.

use std::{
    collections::HashMap,
    hash::{BuildHasher, BuildHasherDefault},
};

use fnv::FnvHasher;
use runprint_model::{inventory::ACTION, names, v1::Interpreted};
use serde::{Deserialize, Serialize};

use super::{deeds::shortened, site::Site};
use crate::sensors::processes::{PACKAGES_FOLDER, Process, version_in};

/// By the small letters that their names start with.
pub const INTERPRETERS: [&str; 13] = [
    "bash", "bun", "dash", "ksh", "node", "nodejs", "perl", "php", "pwsh", "pypy", "python",
    "ruby", "zsh",
];
/// That one of these runs is no lead, and would hide the script that started it.
const MANAGERS: [&str; 5] = ["corepack", "npm", "pip", "pnpm", "yarn"];
/// In each of two generations. The probes remember about as many files.
const MAX_WRITERS: usize = 65_536;
const MAX_SCRIPTS: usize = 4096;

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Writer {
    pub number: u32,
    /// Tells its program and package from others.
    pub identity: u64,
    pub is_install_script: bool,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Writers([HashMap<u32, Writer>; 2]);

impl Writers {
    pub fn add(&mut self, id: u32, process: &Process) {
        if self.0[0].len() >= MAX_WRITERS {
            self.0[1] = std::mem::take(&mut self.0[0]);
        }
        let writer = Writer {
            number: process.number,
            identity: BuildHasherDefault::<FnvHasher>::default()
                .hash_one((&process.program, &process.script)),
            is_install_script: process.script.is_some(),
        };
        self.0[0].insert(id, writer);
    }

    /// `None` if it was another job's.
    pub fn get(&self, id: u32) -> Option<Writer> {
        self.0.iter().find_map(|it| it.get(&id)).copied()
    }
}

/// By their paths, each with a number from 1.
#[derive(Debug, Default)]
pub struct Scripts(HashMap<String, (usize, Option<Interpreted>)>);

impl Scripts {
    /// `None` if it is no lead.
    pub fn name(&mut self, path: &[String], site: &mut Site) -> Option<(usize, Interpreted)> {
        // Such as the file in which a CI system puts a step's commands.
        if names::process_pattern(path.last()?).starts_with('*') {
            return None;
        }
        let (whole, next) = (path.join("/"), self.0.len() + 1);
        if next > MAX_SCRIPTS && !self.0.contains_key(&whole) {
            return None;
        }
        let (number, script) = self
            .0
            .entry(whole)
            .or_insert_with(|| (next, describe(path, site)));
        Some((*number, script.clone()?))
    }
}

fn describe(path: &[String], site: &mut Site) -> Option<Interpreted> {
    let names: Vec<_> = path.iter().map(String::as_str).collect();
    let package = (0..names.len())
        .rev()
        .find_map(|place| match &names[place..] {
            [PACKAGES_FOLDER, scope, name, _, ..] if scope.starts_with('@') => {
                Some(("npm", format!("{scope}/{name}"), place + 3))
            }
            [PACKAGES_FOLDER, name, _, ..] if !name.starts_with('.') => {
                Some(("npm", (*name).to_owned(), place + 2))
            }
            ["site-packages" | "dist-packages", name, _, ..] => {
                Some(("pypi", (*name).to_owned(), place + 2))
            }
            [folder, owner, name, _, _, ..] if *folder == site.actions_folder => Some((
                ACTION,
                format!("{owner}/{name}").to_ascii_lowercase(),
                place + 4,
            )),
            _ => None,
        });
    let Some((ecosystem, package, start)) = package else {
        let path = shortened(site.shown(path)).into();
        return Some(Interpreted {
            path,
            ..Interpreted::default()
        });
    };
    let version = match ecosystem {
        ACTION => Some(path[start - 1].clone()),
        "npm" => site
            .view()?
            .read_start(format!("{}/package.json", path[..start].join("/")))
            .and_then(|it| version_in(&it)),
        _ => None,
    };
    (!MANAGERS.contains(&package.as_str())).then(|| Interpreted {
        path: shortened(path[start..].join("/")).into(),
        ecosystem: ecosystem.to_owned(),
        package: shortened(package).into(),
        version: version.unwrap_or_default().into(),
    })
}
