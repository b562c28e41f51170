//! Recognises a package's install or build script at its first exec, when only the package
//! manager has had a say in its directory and environment.

use runprint_model::v1::ScriptStarted;

use super::environment::Environment;

const NPM_SCRIPT: &str = "npm_lifecycle_event";
const NPM_NAME: &str = "npm_package_name";
const NPM_VERSION: &str = "npm_package_version";
const NPM_AGENT: &str = "npm_config_user_agent";
const CARGO_NAME: &str = "CARGO_PKG_NAME";
const CARGO_VERSION: &str = "CARGO_PKG_VERSION";
const PYTHON_BACKENDS: [&str; 2] = ["_PYPROJECT_HOOKS_BUILD_BACKEND", "PEP517_BUILD_BACKEND"];
const PYTHON_ENVIRONMENT: &str = "VIRTUAL_ENV";
pub const VARIABLES: [&str; 9] = [
    NPM_AGENT,
    PYTHON_ENVIRONMENT,
    NPM_SCRIPT,
    NPM_NAME,
    NPM_VERSION,
    CARGO_NAME,
    CARGO_VERSION,
    PYTHON_BACKENDS[0],
    PYTHON_BACKENDS[1],
];
const NPM_INSTALL_SCRIPTS: [&str; 7] = [
    "preinstall",
    "install",
    "postinstall",
    "prepublish",
    "preprepare",
    "prepare",
    "postprepare",
];

// The probes describe an exec that has one of these three signs. The programs are known by the
// small letters that their names start with, so that no version matters.

/// Their children may be the scripts of the project itself, or of a package that is not yet in place.
pub const MANAGERS: [&str; 6] = ["node", "nodejs", "bun", "pnpm", "pn", "yarn"];
/// They may be a script or a build, whoever starts them.
pub const SCRIPT_PROGRAMS: [&str; 3] = ["build", "python", "pypy"];
/// Whatever starts in one of its folders may be that package's script.
pub const PACKAGES_FOLDER: &str = "node_modules";

pub fn is_manager(program: &[u8]) -> bool {
    let stem = program.split(|byte| !byte.is_ascii_lowercase()).next();
    MANAGERS.iter().any(|name| Some(name.as_bytes()) == stem)
}

/// An exec that may begin a script.
pub struct Launch<'a> {
    pub program: &'a [u8],
    /// The working directory's last few names, leaf first.
    pub directory: &'a [String],
    pub environment: &'a Environment,
    /// It is inside another script, whose environment it may merely have inherited.
    pub is_nested: bool,
}

impl Launch<'_> {
    /// `read` gives a file of the working directory.
    pub fn script(&self, read: impl Fn(&str) -> Option<Vec<u8>>) -> Option<ScriptStarted> {
        self.cargo()
            .or_else(|| self.python(&read))
            .or_else(|| self.npm(read))
    }

    fn cargo(&self) -> Option<ScriptStarted> {
        let name = self.environment.get(CARGO_NAME)?;
        let version = self.environment.text(CARGO_VERSION);
        let is_script = [b"build-script-", b"build_script_"].map(|it| self.program.starts_with(it));
        is_script
            .contains(&true)
            .then(|| started("cargo", name, &version, "build"))
    }

    fn npm(&self, read: impl Fn(&str) -> Option<Vec<u8>>) -> Option<ScriptStarted> {
        // The directory comes first: a package's manifest can claim any name.
        let installed_as = match self.directory {
            [name, parent, ..] if parent == PACKAGES_FOLDER => Some(name.clone()),
            [name, scope, parent, ..] if parent == PACKAGES_FOLDER && scope.starts_with('@') => {
                Some(format!("{scope}/{name}"))
            }
            _ => None,
        };
        let script = self.environment.text(NPM_SCRIPT);
        // Bun tells a dependency's script nothing of itself.
        let is_buns = self.environment.text(NPM_AGENT).starts_with("bun/");
        if let Some(name) = installed_as
            .as_ref()
            .filter(|_| is_buns && script.is_empty())
        {
            let version = read("package.json").and_then(|it| version_in(&it));
            return Some(started(
                "npm",
                name.as_bytes(),
                &version.unwrap_or_default(),
                "install",
            ));
        }
        // Yarn copies a manifest into the environment, so a package can pad it.
        let may_be_hidden =
            script.is_empty() && !self.environment.is_whole && installed_as.is_some();
        if !NPM_INSTALL_SCRIPTS.contains(&script.as_str()) && !may_be_hidden {
            return None;
        }
        let name =
            installed_as.or_else(|| (!self.is_nested).then(|| self.environment.text(NPM_NAME)))?;
        let name = if name.is_empty() {
            self.directory.first()?
        } else {
            &name
        };
        Some(started(
            "npm",
            name.as_bytes(),
            &self.environment.text(NPM_VERSION),
            &script,
        ))
    }

    fn python(&self, read: impl Fn(&str) -> Option<Vec<u8>>) -> Option<ScriptStarted> {
        let [leaf, parent, ..] = self.directory else {
            return None;
        };
        // pip unpacks to pip-install-XXXX/<name>_<32 hex digits>.
        let unpacked_as = leaf
            .rsplit_once('_')
            .filter(|(_, unique)| parent.starts_with("pip-") && unique.len() == 32)
            .map(|(name, _)| name.to_owned());
        // uv builds in an environment of its cache, and unpacks to <name>/<version>/<id>/src.
        let is_uvs = self
            .environment
            .text(PYTHON_ENVIRONMENT)
            .contains("/builds-v");
        let (unpacked_as, version) = match self.directory {
            [src, _, version, name]
                if is_uvs
                    && src == "src"
                    && version.starts_with(char::is_numeric)
                    && version.contains('.') =>
            {
                (Some(name.clone()), Some(version.clone()))
            }
            _ => (unpacked_as, None),
        };
        let has_backend =
            is_uvs || (PYTHON_BACKENDS.iter()).any(|name| self.environment.get(name).is_some());
        let is_anonymous = leaf.starts_with("pip-req-build-");
        let is_python = self.program.starts_with(b"python") || self.program.starts_with(b"pypy");
        if !is_python
            || (unpacked_as.is_none() && (self.is_nested || !(has_backend || is_anonymous)))
        {
            return None;
        }
        let metadata = read("PKG-INFO").unwrap_or_default();
        let metadata = String::from_utf8_lossy(&metadata);
        let field = |name| {
            let mut headers = metadata.lines().take_while(|line| !line.is_empty());
            let value = headers.find_map(|line| line.strip_prefix(name))?;
            Some(value.trim().chars().take(256).collect::<String>())
        };
        let fallback = if is_anonymous { "pip-req-build" } else { leaf };
        let name = unpacked_as
            .or_else(|| field("Name:"))
            .unwrap_or_else(|| fallback.to_owned());
        Some(started(
            "pypi",
            name.as_bytes(),
            &version.or_else(|| field("Version:")).unwrap_or_default(),
            "build",
        ))
    }
}

pub fn version_in(manifest: &[u8]) -> Option<String> {
    let manifest: serde_json::Value = serde_json::from_slice(manifest).ok()?;
    Some(format!("{:.256}", manifest["version"].as_str()?))
}

fn started(ecosystem: &str, package: &[u8], version: &str, script: &str) -> ScriptStarted {
    ScriptStarted {
        ecosystem: ecosystem.to_owned(),
        package: package.to_vec(),
        version: version.into(),
        script: script.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn script(program: &str, directory: &str, variables: &str, is_whole: bool) -> Option<String> {
        let launch = Launch {
            program: program.as_bytes(),
            directory: &directory.rsplit('/').map(str::to_owned).collect::<Vec<_>>(),
            environment: &Environment::filter(
                &VARIABLES,
                variables.replace(' ', "\0").as_bytes(),
                is_whole,
            ),
            is_nested: false,
        };
        let found = launch.script(|_| Some(b"Name: other\nVersion: 2.0\n\nVersion: 9".to_vec()))?;
        let parts = [
            found.ecosystem.into_bytes(),
            found.package,
            found.version,
            found.script,
        ];
        Some(String::from_utf8(parts.join(&b' ')).unwrap())
    }

    #[test]
    fn the_directory_outranks_the_name_that_a_manifest_claims() {
        let variables = "npm_lifecycle_event=install npm_package_name=react npm_package_version=1";
        let found = script("dash", "app/node_modules/@acme/tool", variables, true);
        assert_eq!(found.unwrap(), "npm @acme/tool 1 install");
        let found = script(
            "python3",
            &format!("tmp/pip-install-x/my_lib_{}", "0".repeat(32)),
            "",
            true,
        );
        assert_eq!(found.unwrap(), "pypi my_lib 2.0 build");
    }

    #[test]
    fn a_build_script_has_either_of_cargos_names() {
        for program in ["build-script-build", "build_script_build"] {
            let found = script(
                program,
                "a/b",
                "CARGO_PKG_NAME=ring CARGO_PKG_VERSION=1",
                true,
            );
            assert_eq!(found.unwrap(), "cargo ring 1 build");
        }
    }

    #[test]
    fn a_padded_environment_does_not_hide_a_script() {
        assert_eq!(
            script("dash", "app/node_modules/big", "", false).unwrap(),
            "npm big  "
        );
        assert_eq!(script("dash", "app/node_modules/big", "", true), None);
    }

    #[test]
    fn ordinary_scripts_and_compilers_are_not_install_scripts() {
        assert_eq!(
            script(
                "dash",
                "work/app",
                "npm_lifecycle_event=test npm_package_name=app",
                true
            ),
            None
        );
        assert_eq!(
            script("rustc", "src/serde-1.0.0", "CARGO_PKG_NAME=serde", true),
            None
        );
    }
}
