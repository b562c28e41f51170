//! A machine like GitHub's: no agent, a user with sudo, and the action as a release has it.

use std::{
    fs,
    io::{Cursor, read_to_string},
    os::unix::fs::PermissionsExt,
    path::Path,
    process::Command,
};

use runprint_fake_github::{FakeGitHub, Run, Server, WORKFLOW_TOKEN};
use runprint_model::{json, v1::Profile};
use runprint_rig::{
    Rig,
    runner::{Job, Report},
    tools,
};

pub const ACTION: &str = "acme/runprint@v1";
const SUDOERS: &str = "/etc/sudoers.d/runner";
const BUILT: [&str; 5] = [
    "action.yml",
    "report/action.yml",
    "dist/start.mjs",
    "dist/finish.mjs",
    "dist/report.mjs",
];

pub struct Hosted {
    pub github: FakeGitHub,
    files: Vec<(String, String)>,
    _server: Server,
    pub rig: Rig,
}

impl Hosted {
    /// A debug build is too large to download for each job, so the program is a script that runs it.
    pub fn start(rig: Rig) -> Self {
        let (scope, built) = (rig.scope.path().display(), tools::built("runprint"));
        let script = format!(
            "#!/bin/sh\nRUNPRINT_SCOPE={scope} exec {} \"$@\"\n",
            built.display()
        );
        Self::with_program(rig, script.as_bytes())
    }

    /// The caller must keep its sensor in the rig's cgroup.
    pub fn with_program(rig: Rig, program: &[u8]) -> Self {
        fs::write(SUDOERS, "nobody ALL=(ALL) NOPASSWD: ALL\n").unwrap();
        fs::set_permissions(SUDOERS, fs::Permissions::from_mode(0o440)).unwrap();
        rig.dns
            .host("releases.test", "198.51.100.40")
            .host("a.test", "198.51.100.10");
        for name in ["runprint-x86_64", "runprint-aarch64"] {
            rig.write(name, program);
            rig.web.put(
                &format!("/{name}"),
                "application/octet-stream",
                program.to_vec(),
            );
        }

        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../action");
        let file = |name| {
            let text = fs::read_to_string(source.join(name)).expect("run action/build.sh");
            // The rig's runner is older than Node 24.
            (
                format!("action/{name}"),
                text.replace("using: node24", "using: node20"),
            )
        };
        let mut pin = Command::new(source.join("pin.sh"));
        let release = pin
            .arg(rig.path(""))
            .arg("https://releases.test")
            .output()
            .unwrap()
            .stdout;
        let release = String::from_utf8(release).unwrap();
        let mut files = Vec::from(BUILT.map(file));
        files.push(("action/dist/release.json".to_owned(), release));
        let github = FakeGitHub::new().checking_schemas();
        Self {
            _server: github.listen("127.0.0.1:0"),
            github,
            files,
            rig,
        }
    }

    pub fn forbid_sudo() {
        fs::remove_file(SUDOERS).unwrap();
    }

    fn using(&self, mut job: Job, folder: &str) -> Job {
        let files: Vec<_> = self
            .files
            .iter()
            .map(|(name, text)| (&**name, &**text))
            .collect();
        // The artifact client refuses what looks like Enterprise Server.
        "http://github.localhost".clone_into(&mut job.identity.server_url);
        job.runner_env.push(("RUNNER_ENVIRONMENT", "github-hosted"));
        job.uses("Runprint", ACTION, &files).in_folder(folder)
    }

    /// Adds the action's step.
    pub fn recorded(&self, job: Job) -> Job {
        self.using(job, "action")
    }

    /// Runs these steps after the action's, and hands the artifacts to GitHub.
    pub fn run(
        &self,
        run: &Run,
        listed: runprint_fake_github::Job,
        steps: impl FnOnce(Job) -> Job,
    ) -> Report {
        let runner = format!("GitHub Actions {}", listed.id());
        let listed = listed.start(&runner);
        let mut job = Job::new();
        job.identity = listed.identity();
        job.matrix = job
            .identity
            .matrix
            .iter()
            .map(|it| (&it.key, it.value.clone()))
            .collect();
        let report = self.rig.run(&steps(self.recorded(job)));
        for (name, zip) in &report.artifacts {
            run.upload(name, zip.clone());
        }
        listed.complete(&[]);
        report
    }

    /// Runs the reporting workflow's job.
    pub fn report(&self, run: &Run) -> Report {
        let mut job = Job::new();
        "acme/shop".clone_into(&mut job.identity.repository);
        let (id, url) = (run.id().to_string(), self.github.url());
        let job = self
            .using(job, "action/report")
            .with_inputs(&[("run", &id), ("token", WORKFLOW_TOKEN)]);
        self.rig.run(&job.with_env(&[
            ("RUNPRINT_GITHUB_URL", &url),
            ("RUNPRINT_GITHUB_API_URL", &url),
        ]))
    }
}

pub fn file_in(report: &Report, name: &str) -> String {
    let [(_, zip)] = &report.artifacts[..] else {
        panic!("no one artifact:\n{}", report.log)
    };
    let mut archive = zip::ZipArchive::new(Cursor::new(zip)).unwrap();
    read_to_string(archive.by_name(name).unwrap()).unwrap()
}

pub fn profile_in(report: &Report) -> Profile {
    json::read(file_in(report, "profile.json").as_bytes())
        .unwrap()
        .remove(0)
}
