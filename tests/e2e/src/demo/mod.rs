//! The demo: a repository with a base branch, a nightly run and a pull request, and ways to look.

mod door;
mod pull_page;

use std::{net::TcpListener, process::Command};

use runprint_fake_github::{FakeGitHub, History};
use runprint_rig::{Rig, eventually, runner::Job};

pub use self::pull_page::findings;
use crate::{Backends, Flags, World, story};

/// Below this path of the demo's one address are Runprint's own pages. The rest is GitHub's.
const PAGES: &str = "/runprint";
const AUTHOR: &str = "developer";
const NIGHTLY_HOST: &str = "uploads.test";
const WALKTHROUGH: &str = "
summary: Bump chart-kit to 1.4.1, which fixes the legend's colours.
confidence: medium
blocks:
  - id: bump
    claim: chart-kit 1.4.1 is a patch release with no change to its API
    attention: skim
    risk: low
    covers: package.json
    proofs:
      - runtime: node > registry.test
    unproven:
      - I did not read the changes in its own dependencies.
";

pub struct Demo {
    pub comment: String,
    pub address: String,
    listener: TcpListener,
    git: History,
    world: World,
}

impl Demo {
    /// `listener` stays in the network where it was made. This thread moves into a closed one.
    pub fn run(listener: TcpListener, backends: Backends, say: impl Fn(&str)) -> Self {
        let port = listener.local_addr().expect("a bound address").port();
        let address = format!("http://127.0.0.1:{port}");
        let world = start_world(backends, &address, port);
        let (repository, before, after) = (world.pull.repository(), story::BEFORE, story::AFTER);
        let git = repository.with_history();
        let commit = |version, message| {
            git.write("package.json", format!("{:#}\n", story::manifest(version)));
            git.commit(message);
        };
        story::publish_packages(&world.rig);

        say(&format!(
            "On main, package.json asks for chart-kit {before}"
        ));
        commit(before, "Add charts");
        world.run_on_base(story::job(before));

        say("A nightly run on main reaches a host that no run did before");
        world.run_as(
            &repository.start_run_on("schedule", "main", "CI"),
            nightly(&world.rig),
        );
        eventually("the alert", || {
            world.on_store("alerts").contains("uploads").then_some(())
        });

        say(&format!(
            "A pull request's whole diff is {before} → {after}"
        ));
        git.git(&["switch", "--create", "bump-chart-kit"]);
        commit(after, "Bump chart-kit");
        git.push(&world.pull);
        let comment = world.run(story::job(after), |progress| say(&format!("  {progress}")));

        let demo = Self {
            comment: comment.body,
            address,
            listener,
            git,
            world,
        };
        say("Its author explains it in a walkthrough");
        demo.explain();
        demo
    }

    fn explain(&self) {
        let document = format!("head: '{}'{WALKTHROUGH}", self.world.pull.head());
        let file = self.world.rig.write("walkthrough.yaml", document);
        let mut apply = self.command("runprint");
        apply.args([
            "pr",
            "explain",
            "apply",
            "1",
            "--repo",
            "acme/shop",
            "--file",
        ]);
        let output = apply.arg(file).output().expect("run runprint");
        assert!(output.status.success(), "{output:?}");
    }

    /// In a clone of the repository, with all that `runprint` needs in its environment.
    pub fn command(&self, program: &str) -> Command {
        let (world, mut command) = (&self.world, Command::new(program));
        world.rig.prepare(&mut command).current_dir(self.git.path());
        command.env("GH_TOKEN", world.github.personal_token(AUTHOR));
        match &world.servers {
            Some((_, postgres)) => command.env("RUNPRINT_DATABASE", postgres.url()),
            None => command.env("RUNPRINT_DATA_DIR", world.rig.path("runprint-data")),
        };
        command
    }

    /// Answers at [`Self::address`] for as long as the demo lasts.
    pub fn open(&self) {
        let diff = self.git.git(&["diff", "main"]);
        let page = pull_page::draw(&self.comment, &diff, PAGES);
        let listener = self.listener.try_clone().expect("share the listener");
        self.world.pull.repository().grant("you", "maintain");
        self.world.github.browse_as("you");
        let runtime = &self.world.rig.runtime;
        runtime.spawn(runtime.block_on(door::open(listener, page, PAGES)));
    }

    pub fn runtime(&self) -> &tokio::runtime::Runtime {
        &self.world.rig.runtime
    }
}

/// The fake GitHub has the demo's port in the closed network, so that links to it lead to the demo.
fn start_world(backends: Backends, address: &str, github_port: u16) -> World {
    let (rig, github) = (Rig::start(), FakeGitHub::new());
    let (client, secret) = github.oauth_client();
    let (secret, url) = (
        rig.write("client-secret", secret),
        format!("{address}{PAGES}"),
    );
    let services = [
        ("RUNPRINT_PUBLIC_URL", &*url),
        ("RUNPRINT_GITHUB_CLIENT_ID", client),
        (
            "RUNPRINT_GITHUB_CLIENT_SECRET_FILE",
            &secret.to_string_lossy(),
        ),
    ];
    let flags = Flags {
        services: &services,
        github_port,
        ..Flags::default()
    };
    World::start_with(rig, backends, github, flags)
}

fn nightly(rig: &Rig) -> Job {
    rig.dns.host(NIGHTLY_HOST, "198.51.100.67");
    story::job(story::BEFORE).run(
        "Upload coverage",
        &format!("curl -s https://{NIGHTLY_HOST}/"),
    )
}
