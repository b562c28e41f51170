//! Which packages a job installs, told by the one file that each manager puts in place for each.

use std::{
    collections::{BTreeMap, HashSet},
    hash::{BuildHasher, BuildHasherDefault},
};

use fnv::FnvHasher;
use runprint_model::v1::{GapKind, Installed, event::Kind};
use serde::{Deserialize, Serialize};

use super::{deeds::shortened, site::Site};
use crate::{batcher::Batcher, sensors::processes::PACKAGES_FOLDER};

pub const NPM_MANIFEST: &str = "package.json";
pub const PYTHON_MANIFEST: &str = "METADATA";
/// Cargo opens it whenever a build needs the crate, so a warm cache counts too.
pub const CARGO_MARKER: &str = ".cargo-ok";
const MAX_PACKAGES: usize = 40_000;
/// A manifest is reported when it is opened, and may not be written yet. There is a try a second.
const TRIES: u8 = 3;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Installs {
    /// Hashes of what has been sent.
    told: HashSet<u64>,
    /// Manifests whose version is still to be read, by path: the folder's name, and the tries so far.
    unread: BTreeMap<String, (String, u8)>,
}

#[derive(Deserialize)]
struct Manifest {
    name: Option<String>,
    version: Option<String>,
}

/// A package's ecosystem, name and, if the path has it, version.
fn named_by(path: &[&str]) -> Option<(&'static str, String, Option<String>)> {
    let versioned = |ecosystem, (name, version): (&str, &str)| {
        (ecosystem, name.to_owned(), Some(version.to_owned()))
    };
    match path {
        // pnpm's store of `@scope+name@1.0.0_peers`, which it fills under temporary names.
        [.., ".pnpm", id, PACKAGES_FOLDER, _, NPM_MANIFEST]
        | [.., ".pnpm", id, PACKAGES_FOLDER, _, _, NPM_MANIFEST] => {
            let (name, rest) = id.split_at(id.get(1..)?.find('@')? + 1);
            let version = rest[1..].split(['_', '(']).next()?;
            Some(versioned("npm", (&name.replace('+', "/"), version)))
        }
        [.., PACKAGES_FOLDER, scope, name, NPM_MANIFEST] if scope.starts_with('@') => {
            Some(("npm", format!("{scope}/{name}"), None))
        }
        [.., PACKAGES_FOLDER, name, NPM_MANIFEST] if !name.starts_with('.') => {
            Some(("npm", (*name).to_owned(), None))
        }
        [.., folder, PYTHON_MANIFEST] => {
            let id = folder.strip_suffix(".dist-info")?;
            let (name, version) = id.rsplit_once('-')?;
            // As the index spells it.
            let name = name.to_ascii_lowercase().replace(['_', '.'], "-");
            Some(versioned("pypi", (&name, version)))
        }
        [.., "registry", "src", _, id, CARGO_MARKER] => {
            // A name may have digits after a dash, and a version dashes. Only a version has dots.
            let dash = id[..id.find('.')?].rfind('-')?;
            Some(versioned("cargo", (&id[..dash], &id[dash + 1..])))
        }
        _ => None,
    }
}

impl Installs {
    /// A process that `is_contained` has other files than the job's root, but for the workspace.
    pub fn notice(&mut self, path: &[String], is_contained: bool, site: &Site, out: &mut Batcher) {
        let names: Vec<_> = path.iter().map(String::as_str).collect();
        let Some((ecosystem, name, version)) = named_by(&names) else {
            return;
        };
        let file = site.as_viewed(path, is_contained);
        match file.filter(|_| version.is_none() && self.unread.len() < MAX_PACKAGES) {
            Some(file) => drop(self.unread.insert(file, (name, 0))),
            None => self.tell(ecosystem, name, version.unwrap_or_default(), out),
        }
    }

    /// What cannot be read is sent with no version, which a search takes for any.
    pub fn read_versions(&mut self, site: &mut Site, is_last: bool, out: &mut Batcher) {
        for (file, (folder, tries)) in std::mem::take(&mut self.unread) {
            let text = site.view().and_then(|view| view.read_start(&file));
            let manifest = text.and_then(|it| serde_json::from_slice::<Manifest>(&it).ok());
            if manifest.is_none() && !is_last && tries + 1 < TRIES {
                self.unread.insert(file, (folder, tries + 1));
                continue;
            }
            let (claimed, version) = manifest.map_or((None, None), |it| (it.name, it.version));
            // An alias installs one package under another's name, and a manifest can claim any.
            for name in claimed.into_iter().chain([folder]) {
                self.tell("npm", name, version.clone().unwrap_or_default(), out);
            }
        }
    }

    fn tell(&mut self, ecosystem: &str, name: String, version: String, out: &mut Batcher) {
        let hash =
            BuildHasherDefault::<FnvHasher>::default().hash_one((ecosystem, &name, &version));
        if self.told.len() >= MAX_PACKAGES && !self.told.contains(&hash) {
            out.gap(GapKind::LimitReached, "packages");
        } else if self.told.insert(hash) {
            out.push(Kind::Installed(Installed {
                ecosystem: ecosystem.to_owned(),
                name: shortened(name).into(),
                version: shortened(version).into(),
                commit_sha: String::new(),
            }));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_names_its_package() {
        for (path, expected) in [
            ("a/node_modules/left/package.json", "npm left "),
            ("node_modules/@acme/kit/package.json", "npm @acme/kit "),
            (
                ".pnpm/@acme+kit@1.0.0-rc.1_react@19.0.0/node_modules/@acme/kit_tmp_7/package.json",
                "npm @acme/kit 1.0.0-rc.1",
            ),
            (
                "site-packages/my_lib-2.0.post1.dist-info/METADATA",
                "pypi my-lib 2.0.post1",
            ),
            (
                "registry/src/index-1/sha-1-0.10.0-rc-1/.cargo-ok",
                "cargo sha-1 0.10.0-rc-1",
            ),
            ("node_modules/left/lib/package.json", ""),
            ("app/package.json", ""),
            ("docs/METADATA", ""),
        ] {
            let found = named_by(&path.split('/').collect::<Vec<_>>());
            let found = found.map(|(a, b, c)| format!("{a} {b} {}", c.unwrap_or_default()));
            assert_eq!(found.unwrap_or_default(), expected);
        }
    }
}
