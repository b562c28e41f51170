//! Package registries for the real npm, pnpm, Yarn and pip.

use flate2::{Compression, write::GzEncoder};
use serde_json::{Value, json};

use crate::Rig;

pub const NPM_HOST: &str = "registry.test";
pub const PYTHON_HOST: &str = "packages.test";

/// A gzipped tar of text files below one folder.
pub fn tarball(folder: &str, files: &[(&str, &str)]) -> Vec<u8> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    for (name, content) in files {
        let mut header = tar::Header::new_ustar();
        header.set_size(content.len() as u64);
        header.set_mode(0o644);
        header.set_mtime(1_700_000_000);
        archive
            .append_data(&mut header, format!("{folder}/{name}"), content.as_bytes())
            .expect("add a file");
    }
    archive
        .into_inner()
        .and_then(GzEncoder::finish)
        .expect("close the archive")
}

impl Rig {
    /// Publishes one version of an npm package, given its `package.json` and other files.
    pub fn publish_npm(&self, manifest: &Value, files: &[(&str, &str)]) {
        if self.dns.address_of(NPM_HOST).is_none() {
            self.dns.host(NPM_HOST, "198.51.100.20");
        }
        let field = |name: &str| manifest[name].as_str().expect("a name and a version");
        let (name, version, text) = (field("name"), field("version"), manifest.to_string());
        let archive = format!(
            "/{name}/-/{}-{version}.tgz",
            name.rsplit('/').next().unwrap_or(name)
        );
        let content = tarball(
            "package",
            &[&[("package.json", text.as_str())], files].concat(),
        );
        let integrity = ring::digest::digest(&ring::digest::SHA512, &content);
        let integrity = base64::Engine::encode(&base64::prelude::BASE64_STANDARD, integrity);
        self.web.put(&archive, "application/octet-stream", content);

        let known = self
            .web
            .get(&format!("/{name}"))
            .and_then(|index| serde_json::from_slice(&index).ok());
        let mut index: Value = known.unwrap_or_else(|| json!({ "name": name }));
        index["dist-tags"]["latest"] = version.into();
        index["versions"][version] = manifest.clone();
        index["versions"][version]["dist"] = json!({ "tarball": format!("https://{NPM_HOST}{archive}"), "integrity": format!("sha512-{integrity}") });
        self.web
            .put(&format!("/{name}"), "application/json", index.to_string());
    }

    /// Publishes a Python source package that runs `on_build` when pip builds it. It brings
    /// its own build backend, so pip needs nothing else from the index.
    pub fn publish_python(&self, name: &str, version: &str, on_build: &str) {
        if self.dns.address_of(PYTHON_HOST).is_none() {
            self.dns.host(PYTHON_HOST, "198.51.100.21");
        }
        let metadata = format!("Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n");
        let backend = format!(
            r#"import zipfile
def build_wheel(directory, config_settings=None, metadata_directory=None):
    exec({on_build:?})
    name = "{name}-{version}-py3-none-any.whl"
    with zipfile.ZipFile(directory + "/" + name, "w") as wheel:
        wheel.write("PKG-INFO", "{name}-{version}.dist-info/METADATA")
        wheel.writestr("{name}-{version}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("{name}-{version}.dist-info/RECORD", "")
    return name
"#
        );
        let project =
            "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']\n";
        let files = [
            ("PKG-INFO", metadata.as_str()),
            ("pyproject.toml", project),
            ("backend.py", &backend),
        ];
        let folder = format!("{name}-{version}");
        self.web.put(
            &format!("/files/{folder}.tar.gz"),
            "application/octet-stream",
            tarball(&folder, &files),
        );
        let link = format!("<a href=\"/files/{folder}.tar.gz\">{folder}.tar.gz</a>");
        let route = format!("/simple/{}/", name.replace('_', "-"));
        let page = self.web.get(&route).unwrap_or("<!DOCTYPE html>".into());
        self.web
            .put(&route, "text/html", [&page, link.as_bytes()].concat());
    }
}
