//! What Cargo, Go, Maven, apt and git fetch, served as the plain files that each of them accepts.

use std::{fs, path::Path};

use serde_json::json;

use crate::{Rig, registry::tarball};

const BYTES: &str = "application/octet-stream";

fn sha256(content: &[u8]) -> String {
    hex::encode(ring::digest::digest(&ring::digest::SHA256, content))
}

impl Rig {
    /// Runs the script in a new folder, outside any job, and returns that folder.
    fn make(&self, script: &str) -> std::path::PathBuf {
        let folder = self.new_folder("made");
        let made = self
            .shell_in(&self.scope, script)
            .current_dir(&folder)
            .output();
        let made = made.expect("run sh");
        assert!(made.status.success(), "{made:?}");
        folder
    }

    fn put_folder(&self, route: &str, folder: &Path) {
        for entry in fs::read_dir(folder).expect("list a folder").flatten() {
            let route = format!("{route}/{}", entry.file_name().display());
            match fs::read(entry.path()) {
                Ok(content) => self.web.put(&route, BYTES, content),
                Err(_) => self.put_folder(&route, &entry.path()),
            }
        }
    }

    fn append(&self, route: &str, line: &str) {
        let known = self.web.get(route).unwrap_or_default();
        self.web.put(
            route,
            "text/plain",
            [&known, line.as_bytes(), b"\n"].concat(),
        );
    }

    /// To the sparse registry at `https://HOST/cargo/`. The name has four letters or more.
    pub fn publish_crate(&self, host: &str, name: &str, version: &str, build_script: &str) {
        let manifest =
            format!("package = {{ name = '{name}', version = '{version}', edition = '2021' }}");
        let files = [
            ("Cargo.toml", manifest.as_str()),
            ("build.rs", build_script),
            ("src/lib.rs", ""),
        ];
        let archive = tarball(&format!("{name}-{version}"), &files);
        let entry = json!({
            "name": name, "vers": version, "deps": [], "features": {}, "yanked": false,
            "cksum": sha256(&archive),
        });
        let config = json!({ "dl": format!("https://{host}/cargo/files") });
        self.web
            .put("/cargo/config.json", "application/json", config.to_string());
        self.web.put(
            &format!("/cargo/files/{name}/{version}/download"),
            BYTES,
            archive,
        );
        self.append(
            &format!("/cargo/{}/{}/{name}", &name[..2], &name[2..4]),
            &entry.to_string(),
        );
    }

    /// To the module proxy at `/go`.
    pub fn publish_go(&self, module: &str, version: &str, source: &str) {
        let folder = self.make(&format!(
            "mkdir -p {module}@{version} out; cd {module}@{version}
            echo 'module {module}' >go.mod; cat >lib.go <<'END'\n{source}\nEND\ncd - >/dev/null
            cp {module}@{version}/go.mod out/{version}.mod
            echo '{{\"Version\": \"{version}\"}}' >out/{version}.info
            python3 -c 'import sys, zipfile; z = zipfile.ZipFile(sys.argv[1], \"w\"); [z.write(f) for f in sys.argv[2:]]; z.close()' \\
                out/{version}.zip {module}@{version}/*"
        ));
        self.put_folder(&format!("/go/{module}/@v"), &folder.join("out"));
    }

    /// Version 1 of `test:ARTIFACT`, a POM with no more in it, to the repository at `route`.
    pub fn publish_pom(&self, route: &str, artifact: &str) {
        let pom = format!(
            "<project><modelVersion>4.0.0</modelVersion><groupId>test</groupId>\
             <artifactId>{artifact}</artifactId><version>1</version><packaging>pom</packaging></project>"
        );
        self.web.put(
            &format!("{route}/test/{artifact}/1/{artifact}-1.pom"),
            "text/xml",
            pom,
        );
    }

    /// An empty package, to the flat archive at `/debian`.
    pub fn publish_deb(&self, name: &str) {
        let control = format!(
            "Package: {name}\nVersion: 1\nArchitecture: all\nMaintainer: x <x@example.org>\nDescription: x\n"
        );
        let folder = self.make(&format!(
            "mkdir -p root/DEBIAN; printf '{control}' >root/DEBIAN/control; dpkg-deb -b root out.deb"
        ));
        let deb = fs::read(folder.join("out.deb")).expect("read the package");
        let file = format!(
            "Filename: {name}.deb\nSize: {}\nSHA256: {}\n",
            deb.len(),
            sha256(&deb)
        );
        self.append("/debian/./Packages", &(control + &file));
        self.web.put(&format!("/debian/{name}.deb"), BYTES, deb);
    }

    /// A repository at `/git/NAME` with one commit, and a submodule for each URL of another such.
    pub fn publish_git(&self, name: &str, submodules: &[&str]) {
        let folder = self.make(&format!(
            "git init -q work; cd work; mkdir -p .github/workflows; echo {name} >README; mkdir src; echo 'start();' >src/app.js; echo 'on: push' >.github/workflows/ci.yml
            for url in {}; do git submodule -q add $url; done
            git add .; git -c user.name=x -c user.email=x@example.org commit -qm first
            git clone -q --bare . ../bare; git -C ../bare update-server-info",
            submodules.join(" ")
        ));
        self.put_folder(&format!("/git/{name}"), &folder.join("bare"));
    }
}
