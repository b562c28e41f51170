//! A pull request on a real git history. `developer` wrote it, and `rita` has write access.

use std::{
    fs,
    io::Write,
    process::{Output, Stdio},
};

use runprint_fake_github::{CheckRun, FakeGitHub, History, PullRequest};
use runprint_model::v1::{Package, Profile};
use runprint_rig::tools::Daemon;
use runprint_store::RepoId;

use crate::services::{
    harness::eventually,
    pages::{Guest, samples, world::World},
};

pub const PAGE: &str = "/repos/acme/shop/pulls/1/walkthrough";
pub const GATE: &str = "Runprint";
pub const THREADS: &str = "Runprint walkthrough";
/// One grey pixel.
pub const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01\x08\0\0\0\0:~\x9bU\
    \0\0\0\nIDATx\x9cch\0\0\0\x82\0\x81w\xcdr\xb6\0\0\0\0IEND\xaeB`\x82";
pub const POLICY: &str = "[walkthrough]\nhold_unexplained = true\n\n\
    [[allow]]\ndestination = '**'\nreviewed_by = '*'\n";

const SERVER: &str = r#"import { createServer } from "node:http";
import { Journal } from "./journal";
import { parse } from "./util";

const journal = await Journal.open("events.log");

/** Reads a request's whole body. */
async function read(request: Request): Promise<string> {
  const chunks: Buffer[] = [];
  for await (const chunk of request) {
    chunks.push(chunk);
  }
  return Buffer.concat(chunks).toString();
}

export async function handle(request: Request, response: Response) {
  const event = parse(await read(request));
  if (!event) {
    return response.writeHead(400).end();
  }
  void journal.append(event);
  response.writeHead(202).end();
}

export function listen(port = 8080) {
  const server = createServer(handle);
  server.keepAliveTimeout = 5_000;
  return server.listen(port);
}
"#;

const JOURNAL: &str = r#"import { open, type FileHandle } from "node:fs/promises";

export class Journal {
  private constructor(private readonly file: FileHandle) {}

  static async open(path: string): Promise<Journal> {
    return new Journal(await open(path, "a"));
  }

  async append(event: object): Promise<void> {
    await this.file.write(`${JSON.stringify(event)}\n`);
  }
}
"#;

const TEST: &str = r#"import { Journal } from "../src/journal";

test("append is durable before it returns", async () => {
  const journal = await Journal.open(path);
  await journal.append({ id: 7 });
  await disk.cutPower();
  expect(await disk.read(path)).toBe('{"id":7}\n');
});
"#;

pub const FIRST: &str = r"summary: |
  The server answered `202` **before** an event reached the disk, so a crash lost events that
  clients believed were stored. Now it waits, and reports how long that takes.
confidence: high
critical_path: [ack, metrics]
blocks:
  - id: ack
    claim: An ack now means the event is on disk
    detail: The handler awaits `append`, and a failure declines the ack instead of hiding it.
    attention: scrutinize
    risk: high
    covers: src/server.ts#2
    proofs:
      - code: src/server.ts:17-29
        caption: The whole handler
      - command: npm test -- journal
      - attachment: latency.png
      - link: https://ci.example.org/runs/7
    unproven:
      - The 503 path never runs in any test. A full disk is the realistic trigger.
    children:
      - id: fsync
        claim: Append fsyncs before it returns
        attention: review
        risk: medium
        covers: [src/journal.ts, test/journal.test.ts]
        proofs:
          - test: append is durable before it returns
          - note: Pulled the plug twice, *by hand*.
  - id: metrics
    claim: The wait is reported through metrics-client
    attention: review
    risk: low
    covers: package.json
    proofs:
      - runtime: {destination: metrics.example.org, package: metrics-client}
      - runtime: bash > curl > status.example.org
";

pub struct Story {
    pub world: World,
    pub git: History,
    pub pull: PullRequest,
    pub service: Daemon,
}

/// The base branch's chains, and one to each of these hosts from a package's script.
pub fn reaching(added: &[(&str, &str)]) -> Profile {
    let mut profile = samples::before();
    for (host, package) in added {
        let mut contact = samples::contact(2, "bash node dash node", host, 12, 34);
        contact.lineage.as_mut().unwrap().package = Some(Package {
            ecosystem: "npm".into(),
            name: (*package).into(),
            version: "2.0.0".into(),
        });
        profile.associations.push(contact);
    }
    profile
}

pub const METRICS: (&str, &str) = ("metrics.example.org", "metrics-client");
pub const COLLECTOR: (&str, &str) = ("collector.test", "left-pad");

impl Story {
    pub async fn begin(flags: &str) -> Self {
        let world = World::with(FakeGitHub::new().terse()).await;
        world.github.register_app(&[
            ("actions", "read"),
            ("checks", "write"),
            ("contents", "read"),
            ("metadata", "read"),
            ("pull_requests", "write"),
        ]);
        world.repo.grant("rita", "write");
        world
            .repo
            .write_file("main", ".github/runprint.toml", POLICY);
        fs::write(world.host.folder.path().join("latency.png"), PNG).unwrap();
        let service = world.start(format!("serve --check-run --no-run-wait 1h {flags}").trim_end());

        let git = world.repo.with_history();
        git.write("src/server.ts", SERVER);
        git.write("src/journal.ts", JOURNAL);
        git.write("src/util.ts", "export const parse = JSON.parse;\n");
        git.write(
            "package.json",
            "{\n  \"dependencies\": {\n    \"left-pad\": \"1.4.0\"\n  }\n}\n",
        );
        git.commit("Take events");
        let run = world.repo.start_run("CI");
        world.record(run.job("build"), reaching(&[])).await;
        run.complete();
        eventually("the repository", async || {
            world
                .store
                .latest_repository_named("acme/shop")
                .await
                .unwrap()
        })
        .await;

        git.git(&["switch", "--create", "durable-acks"]);
        git.git(&["mv", "src/util.ts", "src/parse.ts"]);
        git.edit(
            "src/server.ts",
            "import { parse } from \"./util\";",
            "import { observe } from \"metrics-client\";\nimport { parse } from \"./parse\";",
        );
        git.edit(
            "src/server.ts",
            "  void journal.append(event);\n",
            "  try {\n    await observe(\"append\", journal.append(event));\n  } catch {\n    \
             // The client must keep the event.\n    return response.writeHead(503).end();\n  }\n",
        );
        git.edit(
            "src/journal.ts",
            "\\n`);\n",
            "\\n`);\n    await this.file.sync();\n",
        );
        git.edit(
            "package.json",
            "\"1.4.0\"",
            "\"^1.4.0\",\n    \"metrics-client\": \"2.0.0\"",
        );
        git.write("test/journal.test.ts", TEST);
        git.write("docs/flow.png", PNG);
        git.commit("Make acks durable");
        let pull = git.open_pull_request("Acknowledge events only once they are on disk");
        Self {
            world,
            git,
            pull,
            service,
        }
    }

    /// Runs CI on the head, and waits for its comment.
    pub async fn build(&self, added: &[(&str, &str)]) {
        let run = self.pull.start_run("CI");
        let route = self.world.record(run.job("build"), reaching(added)).await;
        run.complete();
        self.pull.wait_for_comment(|body| {
            body.contains(&route) && !body.contains("still being recorded")
        });
    }

    /// `runprint pr explain …` as that person, with this on its standard input.
    pub fn explain(&self, login: &str, rest: &str, input: impl AsRef<[u8]>) -> Output {
        let mut command = self
            .world
            .host
            .command(&format!("pr explain {rest} --repo acme/shop"));
        command.env("GH_TOKEN", self.world.github.personal_token(login));
        let command = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        child
            .stdin
            .take()
            .unwrap()
            .write_all(input.as_ref())
            .unwrap();
        child.wait_with_output().unwrap()
    }

    pub fn print(&self, login: &str, rest: &str) -> String {
        stdout(self.explain(login, rest, ""))
    }

    pub fn repo_id(&self) -> RepoId {
        let (host, id) = (
            runprint_store::github_host(&self.world.github.url()),
            self.world.repo.id(),
        );
        RepoId { host, id }
    }

    /// The document with the present head.
    pub fn for_head(&self, rest: &str) -> String {
        format!("head: {}\n{rest}", self.pull.head())
    }

    pub fn apply(&self, login: &str, yaml: &str) -> String {
        stdout(self.explain(login, "apply 1", yaml))
    }

    /// A grammar is compiled when it is first used, which on a busy machine outlasts a request.
    pub async fn warm_up(&self) {
        eventually("coloured code", async || {
            let page = Guest::new().get(PAGE).await;
            page.body
                .contains("<span class=\"k\">try</span>")
                .then_some(())
        })
        .await;
    }

    /// Waits until the head's check run of that name has this conclusion and says this.
    pub async fn check(&self, name: &str, conclusion: &str, words: &str) -> CheckRun {
        eventually(&format!("{name}: {conclusion}, {words}"), async || {
            let check = self
                .pull
                .check_runs()
                .into_iter()
                .rfind(|it| it.name == name)?;
            let says = check.title.contains(words) || check.summary.contains(words);
            (says && check.conclusion.as_deref() == Some(conclusion)).then_some(check)
        })
        .await
    }
}

impl Drop for Story {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            assert_eq!(self.world.github.violations(), [""; 0]);
        }
    }
}

pub fn stdout(output: Output) -> String {
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

pub fn refusal(output: Output, code: i32) -> String {
    let error = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(code), "{error}");
    error
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}
