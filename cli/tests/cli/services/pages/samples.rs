//! The profiles of a dependency bump, as the profiler would seal them.

use runprint_model::{Timestamp, v1::*};

const STARTED: i64 = 1_790_000_000;
const ABOVE: [&str; 3] = ["systemd", "Runner.Listener", "Runner.Worker"];
pub const INTERNAL: &str = "cache.corp.test";
pub const INTERNAL_ADDRESS: &str = "198.51.100.200";

#[allow(clippy::unnecessary_wraps, reason = "as the fields have it")]
fn at(seconds: i64) -> Option<Timestamp> {
    let seconds = STARTED + seconds;
    Some(Timestamp { seconds, nanos: 0 })
}

fn lineage(step: u32, pid: u32, chain: &str) -> Lineage {
    let own = chain.split_whitespace();
    Lineage {
        pid,
        step,
        attributed: own.clone().count().try_into().unwrap(),
        ancestry: ABOVE.into_iter().chain(own).map(Into::into).collect(),
        recorded: true,
        package: None,
        script: None,
    }
}

fn name(name: &str, source: NameSource) -> RemoteName {
    let (name, source) = (name.into(), source.into());
    RemoteName { name, source }
}

pub fn contact(step: u32, chain: &str, host: &str, last_byte: u8, second: i64) -> Association {
    let named = (!host.is_empty()).then(|| name(host, NameSource::ProcessLookup));
    Association {
        lineage: Some(lineage(step, 4000 + u32::try_from(second).unwrap(), chain)),
        remote_address: format!("198.51.100.{last_byte}"),
        protocol: "TCP".into(),
        remote_ports: vec![443],
        remote_names: named.into_iter().collect(),
        scope: Scope::Workload.into(),
        first_contact_at: at(second),
        ..Association::default()
    }
}

/// A job that did nothing.
pub fn quiet() -> Profile {
    Profile {
        started_at: at(0),
        ended_at: at(94),
        result: JobResult::Succeeded.into(),
        capture: Some(Capture {
            complete: true,
            ..Capture::default()
        }),
        recorder: Some(Recorder {
            agent: "vm-1".into(),
            agent_version: "0.1.0".into(),
            kernel_release: "6.1.0-28-amd64".into(),
        }),
        ..Profile::default()
    }
}

fn build(own: Vec<Association>) -> Profile {
    let steps = [
        ("Check out", 2, 9, "git git-remote-https node"),
        ("Install dependencies", 9, 48, "bash dash esbuild node"),
        ("Build", 48, 71, "bash esbuild node"),
        ("Test", 71, 92, "bash curl node"),
    ];
    let step = |(id, (name, start, end, programs)): (u32, (&str, i64, i64, &str))| Step {
        id,
        number: id,
        name: name.into(),
        started_at: at(start),
        ended_at: at(end),
        programs: programs.split(' ').map(Into::into).collect(),
        ..Step::default()
    };
    let mut associations = vec![
        contact(1, "node git git-remote-https", "git.example.org", 10, 3),
        contact(2, "bash node", "registry.example.org", 11, 11),
        contact(3, "bash node", INTERNAL, 200, 52),
        Association {
            scope: Scope::Substrate.into(),
            ..contact(0, "", "results.example.org", 13, 1)
        },
    ];
    associations.extend(own);
    Profile {
        steps: (1..).zip(steps).map(step).collect(),
        associations,
        ..quiet()
    }
}

pub fn before() -> Profile {
    build(vec![contact(
        4,
        "bash curl",
        "fixtures.example.org",
        14,
        75,
    )])
}

/// A package's script has begun to reach two places, and the tests one fewer.
pub fn after() -> Profile {
    let script = Lineage {
        package: Some(Package {
            ecosystem: "npm".into(),
            name: "left-pad".into(),
            version: "1.4.1".into(),
        }),
        ..lineage(2, 4242, "bash node dash node")
    };
    let by_script = |association| Association {
        lineage: Some(script.clone()),
        ..association
    };
    let mut unnamed = by_script(contact(2, "", "", 66, 38));
    unnamed.remote_ports = vec![8443];
    let mut profile = build(vec![
        by_script(contact(2, "", "collector.test", 12, 34)),
        unnamed,
    ]);
    profile.lookups.push(Lookup {
        name: "fallback.collector.test".into(),
        lineage: Some(script.clone()),
        first_asked_at: at(35),
        ..Lookup::default()
    });
    profile.install_scripts.push(InstallScript {
        lineage: Some(script),
        script: "postinstall".into(),
    });
    profile
}

pub fn incomplete() -> Profile {
    let mut profile = before();
    profile.capture = Some(Capture {
        gaps: vec![Gap {
            kind: GapKind::EventsLost.into(),
            count: 12,
            detail: String::new(),
        }],
        ..Capture::default()
    });
    profile
}

pub const HOSTILE: &str = "\"'></svg></title><script>window.ran=1</script>\
    <img src=//198.51.100.9/x><a href=//evil.test>\u{202e}gpj.exe\u{1b}[2J\n\u{5d0}\u{5d1}";

/// Has [`HOSTILE`] wherever a job can put text, a long name, a deep tree and odd times.
pub fn hostile() -> Profile {
    let text = || HOSTILE.to_owned();
    let mut profile = incomplete();
    let lineage = Lineage {
        ancestry: vec!["Runner.Worker".into(), text(), "W".repeat(1000)],
        package: Some(Package {
            ecosystem: text(),
            name: text(),
            version: text(),
        }),
        ..lineage(1, 7, "")
    };
    profile.steps[0].name = text();
    profile.steps[0].programs = vec![text()];
    profile.steps[1].started_at = at(-5000);
    profile.steps[2].ended_at = Some(Timestamp {
        seconds: i64::MAX,
        nanos: -1,
    });
    profile.associations.push(Association {
        lineage: Some(lineage.clone()),
        remote_address: text(),
        protocol: text(),
        claimed_names: vec![name("https://evil.test/", NameSource::TlsSni)],
        ..contact(1, "", HOSTILE, 1, 5)
    });
    let deep = (1..16)
        .chain([127])
        .map(|depth| contact(2, &"sh ".repeat(depth), "deep.test", 2, 20));
    profile.associations.extend(deep);
    profile.survivors.push(lineage.clone());
    profile.install_scripts.push(InstallScript {
        lineage: Some(lineage),
        script: text(),
    });
    profile.capture.as_mut().unwrap().gaps[0].detail = text();
    profile.recorder.as_mut().unwrap().kernel_release = text();
    profile
}

pub fn delay(profile: &mut Profile, seconds: i64) {
    let steps = profile.steps.iter_mut();
    let times = (steps.flat_map(|step| [&mut step.started_at, &mut step.ended_at]))
        .chain(
            profile
                .associations
                .iter_mut()
                .map(|a| &mut a.first_contact_at),
        )
        .chain(profile.lookups.iter_mut().map(|l| &mut l.first_asked_at))
        .chain([&mut profile.started_at, &mut profile.ended_at]);
    for time in times.flatten() {
        time.seconds = time.seconds.saturating_add(seconds);
    }
}
