//! Tokens, limits, retries and paging, on paused time and with no sockets.

use std::{io, time::Duration};

use bytes::Bytes;
use http::{Request, Response};
use runprint_fake_github::{FakeGitHub, Fault, Limit, PullRequest, TOKEN};
use runprint_github::{
    CheckReport, CheckState, Client, Clock, Content, Credentials, Endpoints, Error, Repository,
    Transport,
};
use tokio::time::advance;

struct Direct(FakeGitHub);

#[async_trait::async_trait]
impl Transport for Direct {
    async fn exchange(&self, request: Request<Bytes>) -> io::Result<Response<Bytes>> {
        Ok(self.0.handle(&request))
    }
}

struct Fixture {
    github: FakeGitHub,
    repo: runprint_fake_github::Repository,
    pull: PullRequest,
    client: Client,
}

impl Fixture {
    fn new(credentials: impl FnOnce(&FakeGitHub) -> Credentials) -> Self {
        let clock = Clock::starting_at("2026-01-01T00:00:00Z".parse().unwrap());
        let github = FakeGitHub::with_clock(move || clock.now()).checking_schemas();
        let repo = github.repository("acme/shop");
        let endpoints = Endpoints::new(None, Some(&github.api_url())).unwrap();
        let client = Client::new(endpoints, credentials(&github), Direct(github.clone()));
        Self {
            pull: repo.open_pull_request("bump"),
            client: client.with_clock(clock),
            github,
            repo,
        }
    }

    fn app() -> Self {
        Self::new(crate::install_app)
    }

    fn shop(&self) -> Repository<'_> {
        self.client.repository("acme/shop".parse().unwrap())
    }

    fn statuses(&self, operation: &str) -> Vec<u16> {
        let requests = self.github.requests().into_iter();
        let requests = requests.filter(|served| served.operation == operation);
        requests.map(|served| served.status).collect()
    }
}

impl Drop for Fixture {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            assert_eq!(self.github.violations(), [""; 0]);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_token_is_kept_until_it_nears_its_end_or_is_refused() {
    let fixture = Fixture::app();
    let minted = || fixture.statuses("apps/create-installation-access-token");
    let shop = fixture.shop();
    shop.pull_request(1).await.unwrap();
    advance(Duration::from_mins(54)).await;
    shop.pull_request(1).await.unwrap();
    assert_eq!(minted(), [201]);
    advance(Duration::from_mins(2)).await;
    shop.pull_request(1).await.unwrap();
    assert_eq!(minted(), [201, 201]);
    fixture.github.expire_tokens();
    shop.pull_request(1).await.unwrap().unwrap();
    assert_eq!(fixture.statuses("pulls/get"), [200, 304, 304, 401, 304]);
}

#[tokio::test(start_paused = true)]
async fn an_app_that_is_installed_anew_is_found_again() {
    let fixture = Fixture::app();
    fixture.shop().pull_request(1).await.unwrap();
    fixture.github.uninstall_app("acme");
    let error = fixture.shop().pull_request(1).await.unwrap_err();
    let expected = "the GitHub App is not installed on acme/shop";
    assert_eq!(error.to_string(), expected);
    fixture.github.install_app("acme");
    assert!(fixture.shop().pull_request(1).await.unwrap().is_some());
}

#[tokio::test(start_paused = true)]
async fn a_limit_is_obeyed_and_holds_up_no_other_installation() {
    for (limit, wait) in [
        (Limit::Primary, 31),
        (Limit::Secondary, 31),
        (Limit::SecondaryUnannounced, 60),
    ] {
        let fixture = Fixture::app();
        let github = &fixture.github;
        github.repository("other/site").open_pull_request("fix");
        github.install_app("other");
        github.throttle("acme", limit, Duration::from_secs(30));
        let end = fixture.client.clock().now() + Duration::from_secs(wait);
        for _ in 0..3 {
            let error = fixture.shop().pull_request(1).await.unwrap_err();
            assert!(matches!(error, Error::RateLimited { until } if until == end));
        }
        assert_eq!(fixture.statuses("pulls/get").len(), 1, "{limit:?}");
        let other = fixture.client.repository("other/site".parse().unwrap());
        assert!(other.pull_request(1).await.unwrap().is_some());
        advance(Duration::from_secs(wait)).await;
        assert!(fixture.shop().pull_request(1).await.unwrap().is_some());
    }
}

#[tokio::test(start_paused = true)]
async fn a_server_error_is_tried_again_but_never_for_a_new_comment() {
    let fixture = Fixture::app();
    for _ in 0..5 {
        fixture.github.fail_next("pulls/get", Fault::BadGateway);
    }
    assert!(fixture.shop().pull_request(1).await.is_err());
    assert!(fixture.shop().pull_request(1).await.is_ok());
    assert_eq!(
        fixture.statuses("pulls/get"),
        [502, 502, 502, 502, 502, 200]
    );

    let github = &fixture.github;
    github.fail_next("issues/create-comment", Fault::LostReply);
    let error = fixture.shop().create_comment(1, "a").await.unwrap_err();
    assert!(error.may_have_taken_effect());
    assert_eq!(fixture.pull.comments().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn lists_are_read_to_their_end_under_a_former_name_too() {
    let fixture = Fixture::app();
    fixture.github.limit_page_size(2);
    let runs: Vec<_> = (0..3).map(|_| fixture.pull.start_run("CI")).collect();
    let jobs: Vec<_> = (0..5).map(|n| runs[0].job(&format!("job{n}"))).collect();
    runs[0].rerun_job(&jobs[0]);
    fixture.repo.rename("acme/store");
    let head = fixture.pull.head().parse().unwrap();
    for _ in 0..2 {
        assert_eq!(fixture.shop().runs(&head).await.unwrap().len(), 3);
        assert_eq!(fixture.shop().jobs(runs[0].id()).await.unwrap().len(), 10);
    }
    fixture.shop().create_comment(1, "a").await.unwrap();
    assert_eq!(fixture.statuses("issues/create-comment"), [307, 201]);
}

#[tokio::test(start_paused = true)]
async fn a_link_to_another_host_is_not_followed() {
    let fixture = Fixture::app();
    fixture.github.limit_page_size(1);
    fixture.github.set_url("https://elsewhere.test");
    fixture.pull.comment_as("a", "one");
    fixture.pull.comment_as("b", "two");
    let error = fixture.shop().comments(1).await.unwrap_err();
    assert!(error.to_string().contains("leads away from the API"));
    assert_eq!(fixture.statuses("issues/list-comments"), [200]);
}

#[tokio::test(start_paused = true)]
async fn own_comments_are_told_from_a_strangers() {
    let plain = Fixture::new(|_| Credentials::token(TOKEN).unwrap());
    for fixture in [Fixture::app(), plain] {
        let shop = fixture.shop();
        fixture.pull.comment_as("stranger", "same");
        let own = shop.create_comment(1, "same").await.unwrap();
        let author = fixture.client.author().await.unwrap();
        let comments = shop.comments(1).await.unwrap();
        let wrote: Vec<_> = comments.iter().map(|c| author.wrote(c)).collect();
        assert_eq!(wrote, [false, true]);

        let error = shop.update_comment(own.id, &"x".repeat(65_537)).await;
        assert!(matches!(error, Err(Error::Refused { status: 422, .. })));
        shop.update_comment(own.id, "new").await.unwrap();
        assert_eq!(shop.comment(own.id).await.unwrap().unwrap().body, "new");
        shop.delete_comment(own.id).await.unwrap();
        assert!(shop.update_comment(own.id, "a").await.unwrap().is_none());
    }
}

#[tokio::test(start_paused = true)]
async fn files_check_runs_and_installations_fit_the_schemas() {
    let fixture = Fixture::app();
    let (shop, text) = (fixture.shop(), "a line\n".repeat(40));
    fixture.repo.write_file("main", "a/c.toml", &text);
    let file = shop.file("main", "a/c.toml").await.unwrap();
    assert_eq!(file, Some(text.into_bytes()));
    assert_eq!(shop.file("bump", "a/c.toml").await.unwrap(), None);

    let mut report = CheckReport {
        state: CheckState::InProgress,
        title: "Title".to_owned(),
        summary: "Summary".to_owned(),
    };
    let head = fixture.pull.head().parse().unwrap();
    let id = shop.create_check_run("Name", &head, &report).await.unwrap();
    report.state = CheckState::Failure;
    assert!(shop.update_check_run(id, &report).await.unwrap());
    let conclusion = fixture.pull.check_runs().remove(0).conclusion;
    assert_eq!(conclusion.as_deref(), Some("failure"));

    assert_eq!(fixture.client.app().await.unwrap().slug, "runprint");
    let installations = fixture.client.installations().await.unwrap();
    assert_eq!(installations[0].account(), "acme");
    let pulls = shop.pull_requests_from("acme", "bump").await.unwrap();
    assert_eq!(pulls[0].head.sha, head);
}

#[test]
fn what_is_no_key_or_token_is_refused() {
    let curve = rcgen::KeyPair::generate().unwrap().serialize_pem();
    for pem in ["", "not a key", &curve] {
        assert!(Credentials::app(1, pem.as_bytes()).is_err());
    }
    assert!(Credentials::token(" \n").is_err());
    assert!(Credentials::token("two words").is_err());
}

#[tokio::test(start_paused = true)]
async fn a_diff_and_its_files_are_read_from_git_page_by_page() {
    let fixture = Fixture::app();
    let (git, shop) = (fixture.repo.with_history(), fixture.shop());
    git.write("old", "kept\n");
    git.commit("Begin");
    git.git(&["switch", "--create", "work"]);
    git.git(&["mv", "old", "new"]);
    git.write("a #1?.txt", "a\n");
    git.write("large", vec![0; (1 << 20) + 1]);
    let head = git.commit("Change").parse().unwrap();
    git.push(&fixture.pull);
    fixture.github.limit_page_size(2);

    assert_eq!(
        shop.pull_details(1).await.unwrap().unwrap().changed_files,
        3
    );
    let files = shop.changed_files(1).await.unwrap();
    let listed = files.iter().map(|it| {
        (
            &*it.filename,
            it.previous_filename.as_deref(),
            it.patch.as_deref(),
        )
    });
    assert_eq!(
        listed.collect::<Vec<_>>(),
        [
            ("a #1?.txt", None, Some("@@ -0,0 +1 @@\n+a")),
            ("large", None, None),
            ("new", Some("old"), None)
        ]
    );
    for (path, expected) in [
        ("a #1?.txt", Some(Content::File(b"a\n".into()))),
        ("large", Some(Content::Other)),
        ("old", None),
    ] {
        assert_eq!(shop.content(&head, path).await.unwrap(), expected);
    }
}
