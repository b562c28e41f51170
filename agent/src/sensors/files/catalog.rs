//! Which family of credentials, or which place of persistence, a path belongs to.

use std::sync::LazyLock;

use runprint_model::watched::{self, Watched};

use super::{installs, pattern::PathPattern, programs::INTERPRETERS};
use crate::kernel::{Marks, abi};

pub static CREDENTIALS: LazyLock<Catalog> =
    LazyLock::new(|| Catalog::new(&watched::CREDENTIALS, &watched::NOT_CREDENTIALS));
pub static PLACES: LazyLock<Catalog> =
    LazyLock::new(|| Catalog::new(&watched::PLACES, &watched::NOT_PLACES));

/// Packages bring files of any name, which nothing reads as a credential or runs at a start.
const PACKAGES: [&[&str]; 5] = [
    &["node_modules"],
    &["site-packages"],
    &["dist-packages"],
    &["pkg", "mod"],
    &["registry", "src"],
];
/// The environments in which pip and uv build one package, and which they then delete.
const THROWAWAY: [&str; 2] = ["pip-build-env-", "builds-v"];

pub struct Catalog {
    patterns: Vec<(&'static str, PathPattern)>,
    exceptions: Vec<PathPattern>,
}

impl Catalog {
    fn new(watched: &[Watched], exceptions: &[&str]) -> Self {
        let parse = |text: &&str| text.parse().expect("a built-in pattern");
        let patterns = watched
            .iter()
            .flat_map(|(name, all)| all.iter().map(|it| (*name, parse(it))));
        Self {
            patterns: patterns.collect(),
            exceptions: exceptions.iter().map(parse).collect(),
        }
    }

    /// The name of the first pattern that `fits` the path.
    pub fn find(
        &self,
        path: &[String],
        fits: impl Fn(&PathPattern) -> bool,
    ) -> Option<&'static str> {
        let (name, _) = self.patterns.iter().find(|(_, pattern)| fits(pattern))?;
        let is_inert = match *name {
            watched::PYTHON_STARTUP => path
                .iter()
                .any(|name| THROWAWAY.iter().any(|it| name.starts_with(it))),
            _ => lies_in_package(path),
        };
        (!is_inert && !self.exceptions.iter().any(|it| it.matches(path))).then_some(name)
    }
}

pub fn lies_in_package(path: &[String]) -> bool {
    PACKAGES
        .iter()
        .any(|folder| path.windows(folder.len()).any(|names| names == *folder))
}

/// Those that do not depend on any job. `custom` are the operator's credentials.
pub fn marks(custom: &[PathPattern]) -> Marks {
    let mut marks = Marks::default();
    for pattern in CREDENTIALS.patterns.iter().map(|(_, it)| it).chain(custom) {
        pattern.add_to(&mut marks, abi::MARK_READ);
    }
    for (_, pattern) in &PLACES.patterns {
        pattern.add_to(&mut marks, abi::MARK_CHANGE);
    }
    for name in INTERPRETERS {
        marks.add(name, abi::MARK_INTERPRETER);
    }
    for (name, mark) in [
        ("mem", abi::MARK_PROCESS_FILE),
        ("environ", abi::MARK_PROCESS_FILE),
        ("index", abi::MARK_INDEX),
        (installs::NPM_MANIFEST, abi::MARK_MANIFEST),
        (installs::PYTHON_MANIFEST, abi::MARK_MANIFEST),
        (installs::CARGO_MARKER, abi::MARK_UNPACKED),
        ("..", abi::MARK_SOURCE_FOLDER),
        // Below these links of /proc, a path's text does not say where it leads.
        ("cwd", abi::MARK_CHANGE * 0b1110),
        ("fd", abi::MARK_CHANGE * 0b1100),
    ] {
        marks.add(name, mark);
    }
    marks
}
