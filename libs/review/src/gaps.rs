//! Why a capture is incomplete, in plain words.

use runprint_model::v1::{Gap, GapKind, Profile};

use crate::is_complete;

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
    (GapKind::SpoolFull, "the spool of the agent was full"),
    (
        GapKind::ConflictingClaims,
        "more than one agent reported the job",
    ),
    (GapKind::LookupUnreadable, "a name lookup could not be read"),
    (GapKind::NotAuthorized, "the agent may not report this job"),
    (GapKind::Purged, "an operator purged the record"),
];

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

/// Sorted, and empty only for a complete capture.
pub fn causes(profile: &Profile) -> Vec<Cause<'_>> {
    let gaps = profile.capture.iter().flat_map(|capture| &capture.gaps);
    let mut causes: Vec<_> = gaps.map(Cause::new).collect();
    if causes.is_empty() && !is_complete(profile) {
        let words = match profile.capture.as_ref().map_or(0, |capture| capture.lost) {
            0 => "the record does not state that it is complete".to_owned(),
            lost => format!("connections were lost ({lost})"),
        };
        causes.push(Cause { words, detail: "" });
    }
    causes.sort();
    causes.dedup();
    causes
}
