//! Every reader names the same new activities.

use std::{
    collections::BTreeSet,
    fs,
    io::{BufRead, BufReader, Write},
    process::Stdio,
};

use rand::{Rng, SeedableRng, rngs::StdRng};
use runprint_model::v1::{Lookup, Package, Profile};
use serde_json::{Value, json};

use super::{
    Guest,
    samples::{self, contact},
    walkthrough::story::{GATE, Story, reaching},
};

const ALIASES: &str = "other{0-9}.example.org,j*-store{0-9}.drawn.test";
const JOBS: usize = 6;

/// One thing that a job does.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Deed {
    host: String,
    program: &'static str,
    package: Option<&'static str>,
    /// `None` for a name that is only looked up.
    port: Option<u32>,
}

impl Deed {
    /// From so few choices that runs often differ in only one.
    fn draw(random: &mut StdRng, job: usize) -> Self {
        let name = match random.random_range(0..5) {
            0 => format!("store{}", random.random_range(0..10)),
            host => format!("host{host}"),
        };
        Self {
            host: format!("j{job}-{name}.drawn.test"),
            program: if random.random_bool(0.85) {
                "node"
            } else {
                "curl"
            },
            package: random.random_bool(0.15).then_some("left-pad"),
            port: (random.random_bool(0.8))
                .then(|| if random.random_bool(0.85) { 443 } else { 8443 }),
        }
    }

    fn name(&self) -> &str {
        if self.host.contains("store") {
            "store"
        } else {
            &self.host
        }
    }

    /// The rule as the manual states it, with none of the product's code.
    fn is_known_from(&self, other: &Self) -> bool {
        let rest = |it: &Self| (it.program, it.package, it.port);
        self.name() == other.name() && (self.port.is_none() || rest(self) == rest(other))
    }

    fn line(&self) -> String {
        let package = self.package.unwrap_or_default();
        format!(
            "{} {} {package} {}",
            self.host,
            self.program,
            self.port.unwrap_or(0)
        )
    }
}

fn profile(deeds: &[Deed]) -> Profile {
    let mut profile = samples::quiet();
    for deed in deeds {
        let mut contact = contact(0, &format!("bash {}", deed.program), &deed.host, 1, 1);
        contact.lineage.as_mut().unwrap().package = deed.package.map(|name| Package {
            ecosystem: "npm".into(),
            name: name.into(),
            version: "1.0.0".into(),
        });
        if let Some(port) = deed.port {
            contact.remote_ports = vec![port];
            profile.associations.push(contact);
        } else {
            profile.lookups.push(Lookup {
                name: deed.host.clone(),
                lineage: contact.lineage,
                scope: contact.scope,
                ..Lookup::default()
            });
        }
    }
    profile
}

fn hosts(text: &str) -> BTreeSet<String> {
    let text = text.replace("[.]", ".");
    let words = text.split(|it: char| !it.is_ascii_alphanumeric() && !".-".contains(it));
    let hosts = words.filter(|word| word.ends_with(".drawn.test"));
    hosts.map(str::to_owned).collect()
}

fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap_or_else(|| panic!("{list}"))
}

fn line(activity: &Value, package: &str, port: &Value) -> String {
    let host = activity["destination"].as_str().unwrap();
    let program = items(&activity["chain"]).last().unwrap().as_str().unwrap();
    format!("{host} {program} {package} {}", port.as_u64().unwrap_or(0))
}

fn lines_of_gate(verdict: &Value) -> BTreeSet<String> {
    let finding = |it: &Value| {
        let package = it["package"].as_str().map_or("", |_| "left-pad");
        line(it, package, &it["port"])
    };
    items(&verdict["findings"]).iter().map(finding).collect()
}

fn lines_of_query(review: &Value) -> BTreeSet<String> {
    let mut lines = BTreeSet::new();
    for added in items(&review["jobs"])
        .iter()
        .flat_map(|it| items(&it["added"]))
    {
        let activity = &added["activity"];
        let package = activity["package"]["name"].as_str().unwrap_or_default();
        let ports = items(&added["ports"]);
        let ports = ports.iter().chain(ports.is_empty().then_some(&Value::Null));
        lines.extend(ports.map(|port| line(activity, package, port)));
    }
    lines
}

fn json_of(story: &Story, line: &str) -> Value {
    let output = story.world.host.run(line);
    serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{line}: {output:?}"))
}

fn review_by_mcp(story: &Story) -> Value {
    let mut command = story.world.host.command("mcp");
    let command = command.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut server = command.spawn().unwrap();
    let client = json!({"name": "test", "version": "1"});
    let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client});
    let call =
        json!({"name": "get_review", "arguments": {"repository": "acme/shop", "pull_request": 1}});
    let mut input = server.stdin.take().unwrap();
    for message in [
        json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}),
        json!({"jsonrpc": "2.0", "method": "notifications/initialized"}),
        json!({"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": call}),
    ] {
        writeln!(input, "{message}").unwrap();
    }
    let answer = BufReader::new(server.stdout.take().unwrap()).lines().nth(1);
    drop(input);
    server.wait().unwrap();
    answer.unwrap().unwrap().parse::<Value>().unwrap()["result"]["structuredContent"].take()
}

/// Runs the jobs with drawn deeds, and returns each one's report and deeds.
async fn record_all(
    story: &Story,
    random: &mut StdRng,
    jobs: Vec<runprint_fake_github::Job>,
) -> Vec<(String, Vec<Deed>)> {
    let mut recorded = Vec::new();
    for (number, job) in jobs.into_iter().enumerate() {
        let mut deeds: Vec<_> = (0..4).map(|_| Deed::draw(random, number)).collect();
        // A profile lists no lookup of a name that it contacted.
        let contacts: Vec<_> = deeds
            .iter()
            .filter(|it| it.port.is_some())
            .cloned()
            .collect();
        deeds.retain(|it| it.port.is_some() || contacts.iter().all(|other| other.host != it.host));
        recorded.push((story.world.record(job, profile(&deeds)).await, deeds));
    }
    recorded
}

async fn all_agree(seed: u64) {
    let random = &mut StdRng::seed_from_u64(seed);
    let story = Story::begin(&format!("--alias {ALIASES}")).await;
    let jobs = |run: &runprint_fake_github::Run| -> Vec<_> {
        (0..JOBS).map(|job| run.job(&format!("j{job}"))).collect()
    };
    let mut bases = Vec::new();
    for _ in 0..3 {
        let run = story.world.repo.start_run("Drawn");
        bases.push(record_all(&story, random, jobs(&run)).await);
        run.complete();
    }
    let run = story.pull.start_run("Drawn");
    let first = record_all(&story, random, jobs(&run)).await;
    run.complete();
    run.rerun();
    let second = record_all(&story, random, jobs(&run)).await;
    run.complete();
    let comment = story.pull.wait_for_comment(|body| {
        second.iter().all(|(report, _)| body.contains(report)) && !body.contains("still being")
    });

    let mut expected = BTreeSet::new();
    for job in 0..JOBS {
        let known: Vec<_> = bases.iter().flat_map(|run| &run[job].1).collect();
        let deeds = first[job].1.iter().chain(&second[job].1);
        let new = deeds.filter(|it| !known.iter().any(|other| it.is_known_from(other)));
        let new: BTreeSet<_> = new.map(Deed::line).collect();
        let page = Guest::new().get(&second[job].0).await.body;
        let added = page.split("class=\"change added\"").skip(1);
        let added: String = added.map(|it| it.split("</li>").next().unwrap()).collect();
        assert_eq!(
            hosts(&added),
            hosts(&format!("{new:?}")),
            "the page, seed {seed}"
        );
        expected.extend(new);
    }
    let expected_hosts = hosts(&format!("{expected:?}"));
    assert!(expected.len() > JOBS, "seed {seed} draws too little");

    let (head, pull) = (story.pull.head(), "--repo acme/shop --pr 1");
    let gate = json_of(&story, &format!("gate --head {head} {pull} --json"));
    assert_eq!(lines_of_gate(&gate), expected, "the gate, seed {seed}");
    let query = json_of(&story, &format!("profile diff {pull} --json"));
    assert_eq!(lines_of_query(&query), expected, "Query, seed {seed}");
    assert_eq!(
        lines_of_query(&review_by_mcp(&story)),
        expected,
        "MCP, seed {seed}"
    );
    let terminal = story.world.host.succeed(&format!("profile diff {pull}"));
    let terminal: String = terminal
        .split_inclusive('\n')
        .filter(|it| it.starts_with('+'))
        .collect();
    assert_eq!(
        hosts(&terminal),
        expected_hosts,
        "the terminal, seed {seed}"
    );
    assert_eq!(
        hosts(&story.print("developer", "1")),
        expected_hosts,
        "the scaffold, seed {seed}"
    );
    crate::services::harness::eventually("the check run to agree", async || {
        let check = story
            .pull
            .check_runs()
            .into_iter()
            .rfind(|it| it.name == GATE)?;
        let own = check
            .summary
            .split_inclusive('\n')
            .filter(|it| !it.contains("not accepted"));
        (hosts(&own.collect::<String>()) == expected_hosts).then_some(())
    })
    .await;
    let found = hosts(&story.world.host.succeed("search *.drawn.test --limit 0"));
    assert!(found.is_superset(&expected_hosts), "search, seed {seed}");

    fs::write(story.world.host.folder.path().join("comment"), comment.body).unwrap();
    let gate = json_of(
        &story,
        &format!("gate --head {head} --comment comment --json"),
    );
    assert_eq!(lines_of_gate(&gate), expected, "the comment, seed {seed}");
}

#[test]
fn on_drawn_runs_attempts_and_aliases() {
    for seed in 0..3 {
        // Each on a thread of its own, for a network of its own.
        let runtime = || {
            tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build()
        };
        let case = std::thread::spawn(move || runtime().unwrap().block_on(all_agree(seed)));
        case.join().unwrap();
    }
}

#[tokio::test]
async fn a_host_that_one_call_of_a_workflow_reached_is_new_in_another() {
    let story = Story::begin("--compare base").await;
    let only = |host| Profile {
        associations: vec![contact(0, "bash node", host, 1, 1)],
        ..samples::quiet()
    };
    let record = async |run: runprint_fake_github::Run, web| {
        let mut report = String::new();
        for (name, host) in [("web / build", web), ("api / build", "api.drawn.test")] {
            report = story
                .world
                .record(run.job("build").named(name), only(host))
                .await;
        }
        run.complete();
        report
    };
    record(story.world.repo.start_run("Calls"), "web.drawn.test").await;
    let report = record(story.pull.start_run("Calls"), "api.drawn.test").await;
    let is_final = |body: &str| body.contains(&report) && !body.contains("still being");
    let comment = story.pull.wait_for_comment(is_final).body;

    let line = format!(
        "gate --head {} --repo acme/shop --pr 1 --json",
        story.pull.head()
    );
    let verdict = json_of(&story, &line);
    assert_eq!(verdict["outcome"], "hold", "{verdict}");
    let [finding] = items(&verdict["findings"]) else {
        panic!("{verdict}")
    };
    assert_eq!(
        [&finding["job"], &finding["destination"]],
        ["web / build", "api.drawn.test"]
    );
    assert!(
        comment.contains("changed since") && comment.contains("2 jobs"),
        "{comment}"
    );
    story.check(GATE, "failure", "web / build").await;
}

#[tokio::test]
async fn the_operators_aliases_quiet_every_reader() {
    let story = Story::begin("--alias store{0-9}.drawn.test").await;
    let run = story.world.repo.start_run("CI");
    let base = reaching(&[("store1.drawn.test", "left-pad")]);
    story.world.record(run.job("build"), base).await;
    run.complete();
    story.build(&[("store2.drawn.test", "left-pad")]).await;

    let pull = "--repo acme/shop --pr 1 --json";
    let gate = json_of(&story, &format!("gate --head {} {pull}", story.pull.head()));
    assert_eq!(gate["findings"], json!([]));
    for review in [
        json_of(&story, &format!("profile diff {pull}")),
        review_by_mcp(&story),
    ] {
        assert_eq!(review["jobs"][0]["added"], json!([]));
    }
}
