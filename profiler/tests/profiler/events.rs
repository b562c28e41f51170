//! Events in a line each, and profiles as lines of text.

use runprint_model::{
    AgentName, JobId, Timestamp, batch,
    v1::{event::Kind, *},
    wire,
};
use runprint_profiler::JobFold;

pub const JOB: [u8; 16] = [7; 16];
pub const STARTED_AT: i64 = 1_700_000_000;
pub const ROOT: u32 = 1;
/// The `bash` of the step that `opening` begins.
pub const SHELL: u32 = 2;

pub fn agent() -> AgentName {
    "vm-1".parse().unwrap()
}

pub fn new_fold() -> JobFold {
    JobFold::new(agent(), JobId::from(JOB))
}

pub fn address(text: &str) -> Vec<u8> {
    wire::address_to_bytes(text.parse().unwrap())
}

pub fn started() -> Kind {
    Kind::JobStarted(JobStarted {
        began_after: Vec::new(),
        sensors: Vec::new(),
        agent_version: "1.2.3".into(),
        kernel_release: "6.1".into(),
    })
}

pub fn identified(run_id: u64) -> Kind {
    let run = Run {
        server_url: "https://github.test".into(),
        repository_id: 9,
        run_id,
        ..Run::default()
    };
    Kind::JobIdentified(JobIdentified { run: Some(run) })
}

pub fn ended() -> Kind {
    Kind::JobEnded(JobEnded {
        result: JobResult::Succeeded.into(),
        ..JobEnded::default()
    })
}

pub fn adopt(process: u32, parent: u32, program: &str, origin: Origin) -> Kind {
    Kind::Adopt(Adopt {
        process,
        parent,
        pid: 100 + process,
        program: program.into(),
        origin: origin.into(),
        step: 0,
    })
}

pub fn begin_step(process: u32, parent: u32, step: u32) -> Kind {
    Kind::Fork(Fork {
        process,
        parent,
        pid: 100 + process,
        step,
    })
}

pub fn fork(process: u32, parent: u32) -> Kind {
    begin_step(process, parent, 0)
}

pub fn name_step(step: u32, name: &str, scaffolding: bool) -> Kind {
    Kind::StepNamed(StepNamed {
        step,
        number: step,
        name: name.into(),
        scaffolding,
        ..StepNamed::default()
    })
}

pub fn exec(process: u32, program: impl AsRef<[u8]>) -> Kind {
    Kind::Exec(Exec {
        interpreted: None,
        process,
        program: program.as_ref().into(),
        script: None,
    })
}

pub fn postinstall(process: u32, package: &str) -> Kind {
    let script = ScriptStarted {
        ecosystem: "npm".into(),
        package: package.into(),
        version: "1.0.0".into(),
        script: "postinstall".into(),
    };
    Kind::Exec(Exec {
        interpreted: None,
        process,
        program: "dash".into(),
        script: Some(script),
    })
}

pub fn exit(process: u32) -> Kind {
    Kind::Exit(Exit { process })
}

pub fn tcp(process: u32, to: &str, port: u32, names: &[&str]) -> Connect {
    let backed = |name: &&str| BackedName {
        name: (*name).into(),
        source: NameSource::ProcessLookup.into(),
    };
    Connect {
        process,
        address: address(to),
        port,
        protocol: 6,
        names: names.iter().map(backed).collect(),
        to_resolver: false,
    }
}

pub fn connect(process: u32, to: &str, port: u32, names: &[&str]) -> Kind {
    Kind::Connect(tcp(process, to, port, names))
}

/// A connection to 198.51.100.1:443 under one name.
pub fn reach(process: u32, name: &str) -> Kind {
    connect(process, "198.51.100.1", 443, &[name])
}

pub fn claim(to: &str, port: u32, name: &str, source: NameSource, backing: NameSource) -> Kind {
    Kind::Claim(Claim {
        process: SHELL,
        address: address(to),
        port,
        name: name.into(),
        source: source.into(),
        backing: backing.into(),
        target_port: if source == NameSource::ProxyRequest {
            8443
        } else {
            0
        },
    })
}

pub fn look_up(process: u32, name: &str, answers: &[&str]) -> Kind {
    Kind::Lookup(NameLookup {
        short_name: Vec::new(),
        process,
        name: name.into(),
        addresses: answers.iter().map(|answer| address(answer)).collect(),
    })
}

pub fn opening() -> Vec<Kind> {
    vec![
        started(),
        adopt(ROOT, 0, "Worker", Origin::Root),
        begin_step(SHELL, ROOT, 1),
        exec(SHELL, "bash"),
    ]
}

/// A whole job around `body`. The nth event, from 0, is n seconds into it.
pub fn job(body: impl IntoIterator<Item = Kind>) -> Vec<Event> {
    let closing = [exit(SHELL), exit(ROOT), ended()];
    timed(opening().into_iter().chain(body).chain(closing))
}

pub fn timed(kinds: impl IntoIterator<Item = Kind>) -> Vec<Event> {
    let event = |(kind, second): (Kind, u64)| Event {
        elapsed_ms: second * 1000,
        kind: Some(kind),
    };
    kinds.into_iter().zip(0..).map(event).collect()
}

pub fn envelope(sequence: u64, total: u64, events: &[Event]) -> Envelope {
    let (compression, payload) = batch::pack(&Batch {
        job_started_at: Some(Timestamp {
            seconds: STARTED_AT,
            nanos: 0,
        }),
        events: events.to_vec(),
    });
    Envelope {
        job_id: JOB.to_vec(),
        epoch: 1,
        sequence,
        total,
        compression: compression.into(),
        payload,
        grant: None,
    }
}

/// One whole epoch, `size` events to a batch.
pub fn envelopes(events: &[Event], size: usize) -> Vec<Envelope> {
    let total = events.len().div_ceil(size) as u64;
    let pack =
        |(events, sequence)| envelope(sequence, if sequence == total { total } else { 0 }, events);
    events.chunks(size).zip(1..).map(pack).collect()
}

pub fn fold<'a>(envelopes: impl IntoIterator<Item = &'a Envelope>) -> JobFold {
    let mut fold = new_fold();
    for envelope in envelopes {
        fold.accept(envelope);
    }
    fold
}

pub fn profile_of(body: impl IntoIterator<Item = Kind>) -> Profile {
    fold(&envelopes(&job(body), 1000)).profile()
}

/// Attributed names are starred, a hole is `?` and the package is in brackets.
pub fn path(lineage: &Lineage) -> String {
    let plain = lineage.ancestry.len() - lineage.attributed as usize;
    let name = |(index, name)| format!("{}{name}", if index < plain { "" } else { "*" });
    let mut words: Vec<_> = lineage.ancestry.iter().enumerate().map(name).collect();
    if !lineage.recorded {
        words.insert(0, "?".into());
    }
    words.extend(
        lineage
            .package
            .iter()
            .map(|package| format!("[{}]", package.name)),
    );
    words.join(" ")
}

pub fn lines(profile: &Profile) -> Vec<String> {
    let line = |to: &Association| {
        let mut words = vec![path(to.lineage.as_ref().unwrap()), "->".into()];
        words.extend(to.remote_names.iter().map(|backed| backed.name.clone()));
        if to.remote_names.is_empty() {
            words.push(to.remote_address.clone());
        }
        words.push(format!("{:?}", to.remote_ports));
        words.extend(
            to.claimed_names
                .iter()
                .map(|claimed| format!("claims {}", claimed.name)),
        );
        words.extend((to.proxy_port != 0).then(|| format!("via {}", to.proxy_port)));
        words.extend((to.scope() == Scope::Substrate).then(|| "(substrate)".into()));
        words.join(" ")
    };
    profile.associations.iter().map(line).collect()
}

#[track_caller]
pub fn check(body: impl IntoIterator<Item = Kind>, expected: &[&str]) {
    let profile = profile_of(body);
    assert_eq!(lines(&profile), expected);
    assert_eq!(gaps(&profile), [""; 0]);
}

pub fn gaps(profile: &Profile) -> Vec<String> {
    let capture = profile.capture.as_ref().unwrap();
    assert_eq!(capture.complete, capture.gaps.is_empty());
    let line = |gap: &Gap| format!("{:?} {} {}", gap.kind(), gap.count, gap.detail);
    capture
        .gaps
        .iter()
        .map(|gap| line(gap).trim().to_owned())
        .collect()
}
