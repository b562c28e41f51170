//! Starts `runprint` in a namespace of its own, where the default ports are free.

use std::{
    cell::Cell,
    fs,
    process::{Command, Output},
    time::{Duration, Instant},
};

use nix::sys::signal::Signal;
use runprint_model::{
    ProfileId, batch,
    v1::{
        event::Kind, ingest_service_client::IngestServiceClient,
        query_service_client::QueryServiceClient, *,
    },
};
use runprint_net::client::Bearer;
use runprint_rig::{
    net,
    tools::{self, Daemon},
};
use tempfile::TempDir;
use tonic::{Code, Request, Status, service::interceptor::InterceptedService, transport::Channel};

pub const TOKEN: &str = "a-made-up-agent-token";
pub const AGENT: &str = "vm-1";

/// A working folder, with the agents' token in the file `token`.
pub struct Host {
    pub folder: TempDir,
    started: Cell<u32>,
}

impl Host {
    pub fn new() -> Self {
        net::isolate();
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("token"), format!("{TOKEN}\n")).unwrap();
        Self {
            folder,
            started: Cell::new(0),
        }
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(tools::built("runprint"));
        command
            .env_clear()
            .current_dir(&self.folder)
            .args(line.split(' '));
        command
    }

    pub fn start(&self, line: &str) -> Daemon {
        self.start_command(&mut self.command(line))
    }

    pub fn start_command(&self, command: &mut Command) -> Daemon {
        let log = format!("{}.log", self.started.replace(self.started.get() + 1));
        let mut service = Daemon::spawn(command, &self.folder.path().join(log), Signal::SIGKILL);
        service.wait_for_output(" ready");
        service
    }

    pub fn run(&self, line: &str) -> Output {
        self.command(line).output().unwrap()
    }
}

pub fn id(job: u8) -> ProfileId {
    ProfileId::derive(&AGENT.parse().unwrap(), [job; 16].into())
}

/// Two batches: up to a step's `curl`, then its connection and the end.
pub fn job(job: u8) -> [Envelope; 2] {
    let run = Run {
        run_id: job.into(),
        ..Run::default()
    };
    let root = Adopt {
        process: 1,
        program: "Runner.Worker".into(),
        origin: Origin::Root.into(),
        ..Adopt::default()
    };
    let step = Fork {
        process: 2,
        parent: 1,
        pid: 42,
        step: 1,
    };
    let curl = Exec {
        interpreted: None,
        process: 2,
        program: "curl\x1b[2J".into(),
        script: None,
    };
    let connect = Connect {
        process: 2,
        address: vec![198, 51, 100, job],
        port: 443,
        protocol: 6,
        ..Connect::default()
    };
    let first = vec![
        Kind::JobStarted(JobStarted::default()),
        Kind::JobIdentified(JobIdentified { run: Some(run) }),
        Kind::Adopt(root),
        Kind::Fork(step),
        Kind::Exec(curl),
    ];
    let last = vec![Kind::Connect(connect), Kind::JobEnded(JobEnded::default())];
    [(1, 0, first), (2, 2, last)].map(|(sequence, total, kinds)| {
        let event = |kind| Event {
            elapsed_ms: 0,
            kind: Some(kind),
        };
        let (compression, payload) = batch::pack(&Batch {
            job_started_at: None,
            events: kinds.into_iter().map(event).collect(),
        });
        Envelope {
            job_id: vec![job; 16],
            epoch: 1,
            sequence,
            total,
            compression: compression.into(),
            payload,
            grant: None,
        }
    })
}

pub async fn submit_as(
    agent: &str,
    token: Option<&str>,
    envelopes: &[Envelope],
) -> Result<Vec<Rejection>, Status> {
    submit_at(7410, agent, token, envelopes).await
}

pub async fn submit_at(
    port: u16,
    agent: &str,
    token: Option<&str>,
    envelopes: &[Envelope],
) -> Result<Vec<Rejection>, Status> {
    let mut request = Request::new(SubmitRequest {
        agent: agent.to_owned(),
        envelopes: envelopes.to_vec(),
    });
    if let Some(token) = token {
        let bearer = format!("Bearer {token}").parse().unwrap();
        request.metadata_mut().insert("authorization", bearer);
    }
    let mut client = IngestServiceClient::connect(format!("http://127.0.0.1:{port}"))
        .await
        .unwrap();
    Ok(client.submit(request).await?.into_inner().rejections)
}

pub async fn submit(envelopes: &[Envelope]) {
    assert_eq!(submit_as(AGENT, Some(TOKEN), envelopes).await.unwrap(), []);
}

pub type Client = QueryServiceClient<InterceptedService<Channel, Bearer>>;

pub fn client(token: Option<&str>) -> Client {
    let channel = Channel::from_static("http://127.0.0.1:7411").connect_lazy();
    QueryServiceClient::with_interceptor(channel, Bearer::new(token).unwrap())
}

/// With the token that the running api has left for root.
pub fn operator() -> Client {
    client(tools::local_token(7411).as_deref())
}

pub async fn get_profile(id: &str) -> Result<Profile, Code> {
    let mut client = operator();
    let response = client
        .get_profile(GetProfileRequest { id: id.into() })
        .await;
    Ok(response
        .map_err(|status| status.code())?
        .into_inner()
        .profile
        .unwrap())
}

pub async fn eventually<T>(what: &str, mut attempt: impl AsyncFnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_mins(1);
    loop {
        if let Some(found) = attempt().await {
            return found;
        }
        assert!(Instant::now() < deadline, "waited in vain for {what}");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

pub async fn sealed(job: u8) -> Profile {
    eventually("a profile", async || {
        get_profile(&id(job).to_string()).await.ok()
    })
    .await
}

pub async fn assert_whole(job: u8) {
    let profile = sealed(job).await;
    assert_eq!(profile.capture.unwrap().gaps, []);
    assert_eq!(
        (profile.revision, profile.run.unwrap().run_id),
        (1, job.into())
    );
    let [association] = &profile.associations[..] else {
        panic!("{:?}", profile.associations)
    };
    assert_eq!(association.remote_address, format!("198.51.100.{job}"));
    assert_eq!(
        association.lineage.as_ref().unwrap().ancestry,
        ["Runner.Worker", "curl\x1b[2J"]
    );
}

/// From the listener on port 7412.
pub async fn metrics() -> String {
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let response = client.get("http://127.0.0.1:7412/metrics").send().await;
    response.unwrap().text().await.unwrap()
}

/// Waits until the metrics have all these lines.
pub async fn assert_metrics(lines: &[&str]) {
    for line in lines {
        let is_there = async || {
            metrics()
                .await
                .lines()
                .any(|found| found == *line)
                .then_some(())
        };
        eventually(line, is_there).await;
    }
}

/// Off this thread, whose connections have to answer the server's goodbye.
pub async fn terminate(mut service: Daemon) -> String {
    let stop = move || {
        assert_eq!(
            service.stop(Signal::SIGTERM),
            Some(0),
            "{}",
            service.output()
        );
        service.output()
    };
    tokio::task::spawn_blocking(stop).await.unwrap()
}
