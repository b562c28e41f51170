//! How much of a job a profile can speak for, and why not more.

use crate::v1::{Capture, Gap, GapKind, JobResult, Profile, Sensor};

/// What a capture or an agent that names no sensor has.
pub const FIRST_SENSORS: [Sensor; 3] = [Sensor::Processes, Sensor::Connections, Sensor::Lookups];

/// Completeness needs the profile's positive word, with nothing that contradicts it.
pub fn is_complete(profile: &Profile) -> bool {
    let capture = profile.capture.as_ref();
    capture.is_some_and(|it| it.complete && it.gaps.is_empty() && lacking_attempts(it) == 0)
}

/// Attempts that the kernel counted, and that were lost or are not accounted for.
pub fn lacking_attempts(capture: &Capture) -> u64 {
    let seen = capture.recorded.saturating_add(capture.folded);
    capture.attempted.saturating_sub(seen).max(capture.lost)
}

/// A cancelled or incomplete job may lack what every full run does, so it is no baseline.
pub fn is_whole(profile: &Profile) -> bool {
    is_complete(profile) && profile.result() != JobResult::Cancelled
}

pub fn is_purged(profile: &Profile) -> bool {
    let mut gaps = profile.capture.iter().flat_map(|capture| &capture.gaps);
    gaps.any(|gap| gap.kind() == GapKind::Purged)
}

/// What is left of a profile once all that it recorded is removed.
pub fn purged(profile: Profile) -> Profile {
    let gap = Gap {
        kind: GapKind::Purged.into(),
        count: 1,
        detail: String::new(),
    };
    Profile {
        id: profile.id,
        run: profile.run,
        recorder: profile.recorder,
        started_at: profile.started_at,
        ended_at: profile.ended_at,
        result: profile.result,
        capture: Some(Capture {
            gaps: vec![gap],
            ..Capture::default()
        }),
        ..Profile::default()
    }
}

/// The steps that ran before a record which a step began. Empty for a record of the whole job.
pub fn began_after(profile: &Profile) -> &[String] {
    profile.capture.as_ref().map_or(&[], |it| &it.began_after)
}

pub fn sensors(profile: &Profile) -> Vec<Sensor> {
    match &profile.capture {
        Some(capture) if !capture.sensors.is_empty() => capture.sensors().collect(),
        _ => FIRST_SENSORS.into(),
    }
}

/// Such as `lookups and processes`.
pub fn sensor_names(sensors: impl IntoIterator<Item = Sensor>) -> String {
    let name = |it: Sensor| it.as_str_name()["SENSOR_".len()..].to_lowercase();
    let names: Vec<_> = sensors.into_iter().map(name).collect();
    names.join(" and ")
}

const WORDS: &[(GapKind, &str)] = &[
    (GapKind::EventsLost, "events were lost"),
    (
        GapKind::TrackingFailed,
        "a process or socket could not be tracked",
    ),
    (GapKind::StartedLate, "the agent started after the job"),
    (
        GapKind::AgentInterrupted,
        "the agent stopped during the job",
    ),
    (GapKind::EndNotSeen, "the end of the job was not seen"),
    (GapKind::BatchesMissing, "some events never arrived"),
    (
        GapKind::UndecodableBatch,
        "some events could not be decoded",
    ),
    (
        GapKind::UnknownEvent,
        "a newer agent sent events of an unknown kind",
    ),
    (GapKind::LimitReached, "a limit was reached"),
    (
        GapKind::PacketSocket,
        "the job opened a packet socket, whose traffic is not seen",
    ),
    (
        GapKind::DaemonNotFollowed,
        "the job handed work to a shared daemon",
    ),
    (GapKind::LeftScope, "a process left the watched cgroup"),
    (
        GapKind::ProxyRequestUnreadable,
        "a proxy request could not be read",
    ),
    (
        GapKind::IdentityUnknown,
        "the identity of the job could not be read",
    ),
    (GapKind::SpoolFull, "the queue of the agent was full"),
    (
        GapKind::ConflictingClaims,
        "more than one agent reported the job",
    ),
    (GapKind::LookupUnreadable, "a name lookup could not be read"),
    (GapKind::NotAuthorized, "the agent may not report this job"),
    (
        GapKind::ArtifactUnusable,
        "the job's artifact cannot be used",
    ),
    (GapKind::Purged, "an operator purged the record"),
    (
        GapKind::FileUnknown,
        "a file was reached by a way that hides its name",
    ),
];

/// The kinds of a profile's gaps in words, without what differs from run to run.
pub fn gap_kinds(profile: &Profile) -> Vec<String> {
    let has = |kind| {
        profile
            .capture
            .iter()
            .flat_map(|it| &it.gaps)
            .any(|gap| gap.kind() == kind)
    };
    let present = WORDS.iter().filter(|(kind, _)| has(*kind));
    present.map(|(_, words)| (*words).to_owned()).collect()
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Cause<'a> {
    /// Our words, with the count.
    words: String,
    /// May quote a job's text.
    detail: &'a str,
}

impl<'a> Cause<'a> {
    fn new(gap: &'a Gap) -> Self {
        let words = match WORDS.iter().find(|(kind, _)| *kind == gap.kind()) {
            Some((_, words)) => (*words).to_owned(),
            None => format!("a gap of kind {}", gap.kind),
        };
        let words = match gap.count {
            0 | 1 => words,
            count if gap.kind() == GapKind::EventsLost => format!("{count} {words}"),
            count => format!("{words} ({count} times)"),
        };
        let detail = &gap.detail;
        Self { words, detail }
    }

    /// `inert` makes the detail fit for where the text will stand.
    pub fn text(&self, inert: impl Fn(&str) -> String) -> String {
        match self.detail {
            "" => self.words.clone(),
            detail => format!("{}: {}", self.words, inert(detail)),
        }
    }
}

/// Why these profiles are incomplete. Sorted, and empty only if none is.
pub fn causes<'a>(profiles: impl IntoIterator<Item = &'a Profile>) -> Vec<Cause<'a>> {
    let mut causes = Vec::new();
    for profile in profiles.into_iter().filter(|it| !is_complete(it)) {
        let words = match &profile.capture {
            Some(capture) if !capture.gaps.is_empty() => {
                causes.extend(capture.gaps.iter().map(Cause::new));
                continue;
            }
            Some(capture) if lacking_attempts(capture) > 0 => {
                format!("connections were lost ({})", lacking_attempts(capture))
            }
            _ => "the record does not state that it is complete".to_owned(),
        };
        causes.push(Cause { words, detail: "" });
    }
    causes.sort();
    causes.dedup();
    causes
}
