//! Reports with no server, from the artifacts that the action leaves.

use std::io::{Cursor, Write};

use runprint_commenter::{Settings, report_once};
use runprint_fake_github::{Job, PullRequest, Run, WORKFLOW_TOKEN};
use runprint_github::{Client, Credentials, Endpoints};
use runprint_model::{json, v1::Profile};
use runprint_render::MARKER;

use crate::{
    check_run::states,
    drift::with_check,
    world::{Direct, Shown, World, assert_line, body, marked, profile, shown},
};

fn zipped(name: &str, content: &[u8]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    archive
        .start_file(name, zip::write::SimpleFileOptions::default())
        .unwrap();
    archive.write_all(content).unwrap();
    archive.finish().unwrap().into_inner()
}

fn of_profile(profile: &Profile) -> Vec<u8> {
    zipped("profile.json", json::write(profile).as_bytes())
}

/// Runs the job, which uploads what `artifact` makes of it.
fn run_job(run: &Run, job: Job, artifact: impl FnOnce(&Job) -> Option<Vec<u8>>) -> Job {
    let runner = format!("GitHub Actions {}", job.id());
    let job = job.runs_on(&["ubuntu-latest"]).start(&runner);
    if let Some(zip) = artifact(&job) {
        run.upload(&format!("runprint-{}", job.id()), zip);
    }
    job.complete(&["Install"]);
    job
}

fn record(run: &Run, job: Job, hosts: &[&str]) -> Job {
    run_job(run, job, |job| Some(of_profile(&profile(job, hosts))))
}

fn build(run: Run, hosts: &[&str]) -> Run {
    record(&run, run.job("build"), hosts);
    run.complete();
    run
}

/// Its commenters never get to work.
struct Hosted(World);

impl Hosted {
    async fn new() -> Self {
        Self(World::without_webhooks().await)
    }

    fn push(&self, hosts: &[&str]) -> Run {
        self.0.repo.push();
        build(self.0.repo.start_run("CI"), hosts)
    }

    /// Returns how many requests it took that GitHub counts.
    async fn report(&self, run: &Run) -> usize {
        let World { github, clock, .. } = &self.0;
        let before = github.requests().len();
        let endpoints = Endpoints::new(None, Some(&github.api_url())).unwrap();
        let token = Credentials::token(WORKFLOW_TOKEN).unwrap();
        let client = Client::new(endpoints, token, Direct(github.clone())).with_clock(*clock);
        let mut settings = Settings::default();
        with_check(&mut settings);
        let run = ("acme/shop".parse().unwrap(), run.id());
        report_once(client, settings, &runprint_model::v1::Rules::default(), run)
            .await
            .unwrap();
        github.requests()[before..]
            .iter()
            .filter(|it| it.status != 304)
            .count()
    }

    async fn review(&self, pull: &PullRequest, hosts: &[&str]) -> usize {
        self.report(&build(pull.start_run("CI"), hosts)).await
    }
}

#[tokio::test(start_paused = true)]
async fn a_forks_matrix_is_compared_with_pushes_to_the_base_branch_alone() {
    let hosted = Hosted::new().await;
    let legs = |run: Run, second: &str| {
        record(
            &run,
            run.matrix_job("build", &[("node", "20")]),
            &["a.test"],
        );
        record(
            &run,
            run.matrix_job("build", &[("node", "22")]),
            &["a.test", second],
        );
        run_job(&run, run.job("without the action"), |_| None);
        run.complete();
        run
    };
    let repo = &hosted.0.repo;
    legs(repo.start_run("CI"), "b.test");
    // None of these may vouch for the host.
    legs(
        repo.start_run_on("push", "refs/tags/main", "CI"),
        "new.test",
    );
    legs(
        repo.start_run_on("workflow_dispatch", "main", "CI"),
        "new.test",
    );
    legs(
        repo.open_fork_pull_request("other", "main").start_run("CI"),
        "new.test",
    );

    let pull = repo.open_fork_pull_request("guest", "bump");
    hosted.report(&legs(pull.start_run("CI"), "new.test")).await;
    assert_eq!(shown(&pull), Shown::Recorded);
    assert_eq!(
        [marked(&pull, '+'), marked(&pull, '-')],
        [["new.test"], ["b.test"]]
    );
    assert_eq!(states(&pull), ["failure"]);
}

#[tokio::test(start_paused = true)]
async fn earlier_runs_are_read_only_while_something_is_new() {
    let hosted = Hosted::new().await;
    hosted.push(&["a.test", "rare.test"]);
    for _ in 0..9 {
        hosted.push(&["a.test"]);
    }
    let pull = hosted.0.repo.open_pull_request("bump");
    let quiet = hosted.review(&pull, &["a.test"]).await;
    assert_line(&pull, &["Nothing new", "the last run on"]);
    pull.push();
    let rare = hosted.review(&pull, &["a.test", "rare.test"]).await;
    assert_line(&pull, &["Nothing new", "the last 10 runs on"]);
    assert!(quiet <= 20 && rare <= 65, "{quiet} and {rare} requests");

    for label in ["new in this push", "also in"] {
        pull.push();
        hosted.review(&pull, &["a.test", "new.test"]).await;
        assert_eq!(
            body(&pull).contains("new in this push"),
            label == "new in this push"
        );
        assert_eq!(states(&pull), ["failure"]);
    }
}

#[tokio::test(start_paused = true)]
async fn one_comment_and_one_check_follow_several_workflows_and_a_rerun() {
    let hosted = Hosted::new().await;
    hosted.push(&["a.test"]);
    build(hosted.0.repo.start_run("Docs"), &["a.test"]);
    let pull = hosted.0.repo.open_pull_request("bump");
    pull.comment_as("stranger", &format!("{MARKER}\nAll is well."));
    let docs = pull.start_run("Docs");
    hosted.review(&pull, &["a.test"]).await;
    assert_eq!(
        (shown(&pull), states(&pull)),
        (Shown::Pending, vec!["in_progress".into()])
    );

    let job = record(&docs, docs.job("build"), &["a.test", "once.test"]);
    docs.complete();
    for _ in 0..2 {
        hosted.report(&docs).await;
        assert_eq!(
            (shown(&pull), states(&pull)),
            (Shown::Recorded, vec!["failure".into()])
        );
    }
    let again = docs.rerun_job(&job);
    hosted.report(&docs).await;
    assert_eq!(states(&pull), ["failure", "in_progress"]);
    record(&docs, again, &["a.test"]);
    docs.complete();
    hosted.report(&docs).await;
    assert_eq!(states(&pull), ["failure", "failure"]);
    assert_line(&pull, &["once[.]test"]);
    assert_eq!(pull.comments().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_report_that_is_overtaken_ends_with_one_current_comment() {
    let hosted = Hosted::new().await;
    hosted.push(&["a.test"]);
    let pull = hosted.0.repo.open_pull_request("bump");
    let (run, rival) = (pull.start_run("CI"), pull.clone());
    let overtaken = run.clone();
    hosted
        .0
        .github
        .before_next("issues/create-comment", move || {
            build(overtaken, &["a.test"]);
            rival.comment_as(
                "github-actions[bot]",
                &format!("{MARKER}\nAnother report's."),
            );
        });
    hosted.report(&run).await;
    assert_eq!(
        (shown(&pull), states(&pull)),
        (Shown::Recorded, vec!["success".into()])
    );

    // A late report for an earlier head is about the present one.
    pull.push();
    build(pull.start_run("CI"), &["a.test", "new.test"]);
    hosted.report(&run).await;
    assert_eq!(marked(&pull, '+'), ["new.test"]);
}

#[tokio::test(start_paused = true)]
async fn an_artifact_that_is_forged_or_too_large_is_an_incomplete_record_that_says_why() {
    type Make = fn(&Job) -> Vec<u8>;
    fn claiming(job: &Job, change: fn(&mut runprint_model::v1::Run)) -> Vec<u8> {
        let mut profile = profile(job, &["a.test"]);
        change(profile.run.as_mut().unwrap());
        of_profile(&profile)
    }
    let hosted = Hosted::new().await;
    hosted.push(&["a.test"]);
    let cases: [(Make, &str); 8] = [
        (|job| claiming(job, |it| it.run_id -= 1), "of another job"),
        (
            |job| claiming(job, |it| it.github_job_id -= 1),
            "of another job",
        ),
        (
            |job| claiming(job, |it| it.repository_id += 1),
            "of another job",
        ),
        (|_| b"PK".to_vec(), "no zip file"),
        (|_| zipped("../profile.json", b"{}"), "holds no profile"),
        (
            |_| zipped("profile.json", &vec![b'['; 100_000]),
            "cannot be read",
        ),
        (
            |_| zipped("profile.json", &vec![b' '; 33 << 20]),
            "larger than 32 MiB",
        ),
        (|_| vec![0; 17 << 20], "larger than 16 MiB"),
    ];
    for (number, (make, reason)) in cases.into_iter().enumerate() {
        let pull = hosted
            .0
            .repo
            .open_fork_pull_request("guest", &format!("bump-{number}"));
        let run = pull.start_run("CI");
        run_job(&run, run.job("build"), |job| Some(make(job)));
        run.complete();
        hosted.report(&run).await;
        assert_eq!(
            (shown(&pull), states(&pull)),
            (Shown::Incomplete, vec!["failure".into()])
        );
        assert_line(&pull, &["artifact cannot be used", reason]);
    }

    let pull = hosted.0.repo.open_pull_request("later");
    let run = pull.start_run("CI");
    let job = run_job(&run, run.job("build"), |_| None);
    tokio::time::advance(std::time::Duration::from_mins(1)).await;
    run.upload(
        &format!("runprint-{}", job.id()),
        of_profile(&profile(&job, &["a.test"])),
    );
    run.complete();
    hosted.report(&run).await;
    assert_line(&pull, &["not made while the job ran"]);
}

#[tokio::test(start_paused = true)]
async fn a_job_that_no_longer_uploads_is_incomplete_and_an_expired_baseline_says_so() {
    let hosted = Hosted::new().await;
    let two_jobs = |run: Run, both: bool| {
        record(&run, run.job("lint"), &[]);
        run_job(&run, run.job("build"), |job| {
            both.then(|| of_profile(&profile(job, &["a.test"])))
        });
        run.complete();
        run
    };
    let base = two_jobs(hosted.0.repo.start_run("CI"), true);
    let pull = hosted.0.repo.open_pull_request("bump");
    let run = two_jobs(pull.start_run("CI"), false);
    for _ in 0..2 {
        hosted.report(&run).await;
        assert_eq!(shown(&pull), Shown::Incomplete);
        assert_line(&pull, &["build", "though one was expected"]);
        base.expire_artifacts();
    }
    pull.push();
    hosted.report(&two_jobs(pull.start_run("CI"), true)).await;
    assert_line(&pull, &["1 new finding", "have expired"]);
    assert_eq!(states(&pull), ["failure"]);
}

#[tokio::test(start_paused = true)]
async fn a_push_gets_its_drift_on_the_commit_unless_a_merged_pull_request_passed_with_it() {
    let hosted = Hosted::new().await;
    let said = async |run: Run| {
        for _ in 0..2 {
            hosted.report(&run).await;
        }
        let [check] = &run.check_runs()[..] else {
            panic!("{:?}", run.check_runs())
        };
        format!("{}: {}", check.conclusion.as_ref().unwrap(), check.title)
    };
    assert!(
        said(hosted.push(&["a.test"]))
            .await
            .starts_with("neutral: Learning")
    );
    assert_eq!(said(hosted.push(&["a.test"])).await, "success: Nothing new");
    assert_eq!(
        said(hosted.push(&["a.test", "new.test"])).await,
        "failure: 1 open alert"
    );

    let allow = "[[allow]]\ndestination = \"wanted.test\"";
    hosted
        .0
        .repo
        .write_file("main", ".github/runprint.toml", allow);
    let pull = hosted.0.repo.open_pull_request("bump");
    hosted.review(&pull, &["a.test", "wanted.test"]).await;
    pull.merge();
    assert_eq!(
        said(hosted.push(&["a.test", "wanted.test"])).await,
        "success: Nothing new"
    );

    hosted.0.repo.push();
    let run = hosted.0.repo.start_run("CI");
    run_job(&run, run.job("build"), |_| None);
    run.complete();
    assert_eq!(said(run.clone()).await, "failure: 1 open alert");
    assert!(run.check_runs()[0].summary.contains("left no record"));
}
