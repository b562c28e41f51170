//! Commenters at work side by side, on real time, sockets and databases.

use std::{
    io,
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{
    body::Bytes,
    http::{Request, Response},
};
use runprint_commenter::{Commenter, Settings};
use runprint_fake_github::{FakeGitHub, Fault, PullRequest};
use runprint_github::{Client, Endpoints, HttpTransport, Transport, webhook::Secret};
use runprint_rig::{net, postgres::Postgres};
use runprint_store::{DatabaseUrl, RepoId, Store};
use tokio::{net::TcpListener, time::sleep};
use tokio_util::sync::CancellationToken;

use crate::world::{Direct, SECRET, Shown, announce, body, install_app, profile, shown};

fn commenter(
    github: &FakeGitHub,
    store: &Store,
    transport: impl Transport + 'static,
) -> Arc<Commenter> {
    let mut settings = Settings::default();
    settings.waits.settle = Duration::ZERO;
    settings.waits.recheck = Duration::from_millis(100);
    let client = Client::new(endpoints(github), install_app(github), transport);
    Arc::new(Commenter::new(store.clone(), client, settings))
}

fn endpoints(github: &FakeGitHub) -> Endpoints {
    Endpoints::new(None, Some(&github.api_url())).unwrap()
}

fn start(commenter: Arc<Commenter>) {
    tokio::spawn(commenter.run(Arc::default(), CancellationToken::new()));
}

/// It also asserts at every turn that there are not two comments.
async fn wait_until(pull: &PullRequest, wanted: Shown) {
    let deadline = Instant::now() + Duration::from_mins(1);
    while shown(pull) != wanted {
        assert!(Instant::now() < deadline, "{:#?}", pull.comments());
        sleep(Duration::from_millis(10)).await;
    }
}

async fn twenty_jobs_end_together_before_three_replicas(url: DatabaseUrl) {
    let github = FakeGitHub::new().terse();
    let _server = github.listen("127.0.0.1:0");
    github.install_app("acme");
    github.lag_comment_lists(Duration::from_secs(2));
    github.fail_next("issues/create-comment", Fault::LostReply);
    let pull = github.repository("acme/shop").open_pull_request("bump");
    let run = pull.start_run("CI");
    let job = |n| run.job(&format!("job{n}")).start(&format!("vm-{n}"));
    let jobs: Vec<_> = (0..20).map(job).collect();
    for _ in 0..3 {
        let transport = HttpTransport::new(&endpoints(&github), None, None).unwrap();
        start(commenter(
            &github,
            &Store::open(&url).await.unwrap(),
            transport,
        ));
    }
    let store = Store::open(&url).await.unwrap();
    for job in jobs.iter().chain(&jobs) {
        store.put_profile(&profile(job, &["a.test"])).await.unwrap();
        job.complete(&[]);
    }
    run.complete();
    wait_until(&pull, Shown::Recorded).await;
    assert!(body(&pull).contains("recorded for 20 jobs"));
    let requests = github.requests().into_iter();
    let posts = requests.filter(|served| served.operation == "issues/create-comment");
    assert_eq!(posts.count(), 1);
}

#[tokio::test]
async fn replicas_on_postgres_post_one_comment() {
    net::isolate();
    let postgres = Postgres::start();
    twenty_jobs_end_together_before_three_replicas(postgres.url().parse().unwrap()).await;
}

#[tokio::test]
async fn replicas_on_sqlite_post_one_comment() {
    net::isolate();
    let folder = tempfile::tempdir().unwrap();
    let url = DatabaseUrl::sqlite(&folder.path().join("store.db"));
    twenty_jobs_end_together_before_three_replicas(url).await;
}

/// Never answers for the repositories of `slow`.
struct Hanging(Direct);

#[async_trait::async_trait]
impl Transport for Hanging {
    async fn exchange(&self, request: Request<Bytes>) -> io::Result<Response<Bytes>> {
        if request.uri().path().starts_with("/repos/slow/") {
            std::future::pending::<()>().await;
        }
        self.0.exchange(request).await
    }
}

#[tokio::test]
async fn a_repository_for_which_github_hangs_holds_up_no_other() {
    let (github, store) = (FakeGitHub::new().terse(), Store::in_memory().await.unwrap());
    github.install_app("acme");
    let slow = github.repository("slow/site");
    for _ in 0..60 {
        announce(&store, &slow.start_run("CI").job("build").start("vm")).await;
    }
    let pull = github.repository("acme/shop").open_pull_request("bump");
    announce(&store, &pull.start_run("CI").job("build").start("vm")).await;
    start(commenter(&github, &store, Hanging(Direct(github.clone()))));
    wait_until(&pull, Shown::Pending).await;
}

#[tokio::test]
async fn a_webhook_is_acknowledged_only_when_signed_well_formed_and_stored() {
    net::isolate();
    let postgres = Postgres::start();
    let store = Store::open(&postgres.url().parse().unwrap()).await.unwrap();
    let github = FakeGitHub::new();
    github.sign_webhooks(SECRET);
    let repo = github.repository("acme/shop");
    repo.open_pull_request("bump");
    let delivery = github.take_deliveries().remove(0);
    let (host, id) = ("github.test".to_owned(), repo.id());
    let repo = RepoId { host, id };
    store
        .note_recording(&repo, "acme/shop", 0, 0)
        .await
        .unwrap();

    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/github/webhook", listener.local_addr().unwrap());
    let secret = Secret::new(SECRET).unwrap();
    let commenter = commenter(&github, &store, Direct(github.clone()));
    tokio::spawn(axum::serve(listener, commenter.webhook_router(secret)).into_future());
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let send = async |change: fn(&mut Request<Bytes>)| {
        let mut request = delivery.request(&url);
        change(&mut request);
        let response = client.execute(request.try_into().unwrap()).await;
        response.unwrap().status().as_u16()
    };
    let has_task = async || {
        store
            .next_task_due(&repo.host, &[])
            .await
            .unwrap()
            .is_some()
    };

    assert_eq!(
        send(|it| drop(it.headers_mut().remove("x-hub-signature-256"))).await,
        401
    );
    assert_eq!(
        send(|it| *it.body_mut() = [it.body(), &b" "[..]].concat().into()).await,
        401
    );
    assert_eq!(
        send(|it| drop(it.headers_mut().remove("x-github-event"))).await,
        400
    );
    let mislabelled = |it: &mut Request<Bytes>| {
        let event = "workflow_run".parse().unwrap();
        it.headers_mut().insert("x-github-event", event);
    };
    assert_eq!(send(mislabelled).await, 400);
    assert_eq!(
        send(|it| *it.body_mut() = vec![b' '; (4 << 20) + 1].into()).await,
        413
    );
    assert!(!has_task().await);
    assert_eq!(send(|_| {}).await, 202);
    assert!(has_task().await);

    drop(postgres);
    let status = send(|_| {}).await;
    assert!(matches!(status, 408 | 503), "{status}");
}
