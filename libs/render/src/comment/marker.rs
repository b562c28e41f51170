//! The JSON marker: the evidence that the check run judges, for gates and review agents.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Write,
};

use runprint_model::{
    CommitSha, destination::Destination, inert::is_structure, job::JobName,
    particulars::Particulars, v1::Package,
};
use runprint_policy::{Basis, Evidence, Finding, FindingKind, Names};
use serde::{Deserialize, Serialize};

/// A reader refuses any other. Fields may be added without raising it.
const VERSION: u32 = 1;
/// Of the comment's bytes.
const ROOM: usize = 24_000;
/// Of `lacks`, and of `notes`: how many, and the characters of each.
const REMARKS: usize = 4;
const REMARK_CHARS: usize = 160;
/// Of a longer chain, it has the end.
const CHAIN: usize = 32;

#[derive(Serialize, Deserialize)]
struct Marker {
    version: u32,
    commit: CommitSha,
    pending: bool,
    lacks: Vec<String>,
    notes: Vec<String>,
    jobs: Vec<MarkedJob>,
    findings: Vec<MarkedFinding>,
    unlisted: usize,
}

#[derive(Serialize, Deserialize)]
struct MarkedJob {
    workflow: String,
    workflow_path: String,
    job: String,
}

#[derive(Serialize, Deserialize)]
struct MarkedFinding {
    kind: FindingKind,
    destination: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    names: Option<Names>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    name: String,
    port: Option<u32>,
    claimed: bool,
    instance_metadata: bool,
    package: Option<MarkedPackage>,
    #[serde(flatten)]
    particulars: Particulars,
    step: Option<String>,
    chain: Vec<String>,
    /// Places in the marker's list.
    jobs: BTreeSet<usize>,
    attempt: Option<u32>,
    since: Option<CommitSha>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    moved_from: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    unaccepted: bool,
}

#[derive(Serialize, Deserialize)]
struct MarkedPackage {
    ecosystem: String,
    name: String,
    version: String,
}

/// `findings` are the evidence's, bundled. Those that may hold a merge get room first.
pub fn write(evidence: &Evidence, findings: &[Finding]) -> String {
    let mut marker = Marker {
        version: VERSION,
        commit: evidence.head.clone(),
        pending: evidence.is_pending,
        lacks: remarks(&evidence.lacks),
        notes: remarks(&evidence.notes),
        jobs: Vec::new(),
        findings: Vec::new(),
        unlisted: findings.len(),
    };
    let mut room = ROOM.saturating_sub(inert(&marker).len());
    let mut take = |bytes: usize| {
        room.checked_sub(bytes + 1)
            .map(|left| room = left)
            .is_some()
    };
    marker.unlisted = 0;

    let mut causes = BTreeMap::<_, Vec<_>>::new();
    for finding in findings {
        let job = JobName::default();
        let cause = Finding {
            job,
            ..finding.clone()
        };
        let key = (!cause.holds(), !cause.is_grave(), cause);
        causes.entry(key).or_default().push(&finding.job);
    }
    let mut places = BTreeMap::new();
    for ((.., cause), jobs) in causes {
        let holds = cause.holds();
        let mut listed = MarkedFinding::of(cause);
        let fits = take(inert(&listed).len());
        for name in jobs.iter().filter(|_| fits) {
            let job = MarkedJob::of(name);
            if !places.contains_key(name) && take(inert(&job).len()) {
                places.insert(*name, marker.jobs.len());
                marker.jobs.push(job);
            }
            let place = places.get(name).filter(|it| take(it.to_string().len()));
            listed.jobs.extend(place);
        }
        if holds {
            marker.unlisted += jobs.len() - listed.jobs.len();
        }
        if !listed.jobs.is_empty() {
            marker.findings.push(listed);
        }
    }
    inert(&marker)
}

/// The evidence in the text that [`write`] gave.
pub fn read(json: &str) -> Result<Evidence, String> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }
    let invalid = |error| format!("its summary marker cannot be read: {error}");
    let Versioned { version } = serde_json::from_str(json).map_err(invalid)?;
    if version != VERSION {
        return Err(format!(
            "its summary marker has version {version}, and this gate reads {VERSION}: upgrade runprint"
        ));
    }
    if json.len() > ROOM {
        return Err(format!("its summary marker is longer than {ROOM} bytes"));
    }
    let marker: Marker = serde_json::from_str(json).map_err(invalid)?;
    let mut findings = Vec::new();
    for marked in marker.findings {
        let jobs = marked.jobs.iter().map(|place| marker.jobs.get(*place));
        let jobs: Option<Vec<_>> = jobs.collect();
        let jobs = jobs.filter(|jobs| !jobs.is_empty());
        let jobs = jobs.ok_or("its summary marker has a finding of no job that it lists")?;
        for finding in marked.into_findings() {
            findings.extend(jobs.iter().map(|job| Finding {
                job: job.name(),
                ..finding.clone()
            }));
        }
    }
    findings.sort();
    Ok(Evidence {
        head: marker.commit,
        basis: Basis::Marker,
        is_pending: marker.pending,
        lacks: marker.lacks,
        notes: marker.notes,
        findings,
        unlisted: marker.unlisted,
    })
}

impl MarkedJob {
    fn of(name: &JobName) -> Self {
        Self {
            workflow: name.workflow.clone(),
            workflow_path: name.workflow_path.clone(),
            job: name.label(),
        }
    }

    fn name(&self) -> JobName {
        JobName {
            workflow_path: self.workflow_path.clone(),
            ..JobName::from_labels(&self.workflow, &self.job)
        }
    }
}

impl MarkedFinding {
    fn of(mut finding: Finding) -> Self {
        let package = |Package {
                           ecosystem,
                           name,
                           version,
                       }| MarkedPackage {
            ecosystem,
            name,
            version,
        };
        Self {
            kind: finding.kind,
            destination: finding.destination.as_ref().map(ToString::to_string),
            names: finding.names,
            name: finding.name,
            port: finding.port,
            claimed: finding.claimed,
            instance_metadata: finding.instance_metadata,
            package: finding.package.map(package),
            particulars: finding.particulars,
            step: finding.step,
            chain: finding
                .chain
                .split_off(finding.chain.len().saturating_sub(CHAIN)),
            jobs: BTreeSet::new(),
            attempt: finding.attempt,
            since: finding.since,
            moved_from: finding.moved_from,
            unaccepted: finding.unaccepted,
        }
    }

    /// One for each name where all are listed, so that a policy can allow them one by one.
    fn into_findings(self) -> Vec<Finding> {
        let package = |MarkedPackage {
                           ecosystem,
                           name,
                           version,
                       }| Package {
            ecosystem,
            name,
            version,
        };
        let finding = Finding {
            kind: self.kind,
            particulars: self.particulars,
            step: self.step,
            chain: self.chain,
            package: self.package.map(package),
            name: self.name,
            port: self.port,
            claimed: self.claimed,
            instance_metadata: self.instance_metadata,
            attempt: self.attempt,
            since: self.since,
            moved_from: self.moved_from,
            unaccepted: self.unaccepted,
            ..Finding::default()
        };
        let with = |destination, names| Finding {
            destination,
            names,
            ..finding.clone()
        };
        match self.names {
            None => vec![with(
                self.destination.as_deref().map(Destination::from_shown),
                None,
            )],
            Some(Names { count, first })
                if count == first.len() && (1..=Names::LISTED).contains(&count) =>
            {
                let each = first.iter().map(|name| Some(Destination::from_shown(name)));
                each.map(|name| with(name, None)).collect()
            }
            names => vec![with(self.destination.map(Destination::Host), names)],
        }
    }
}

fn remarks(all: &[String]) -> Vec<String> {
    let cut = all
        .iter()
        .take(REMARKS)
        .map(|it| format!("{it:.REMARK_CHARS$}"));
    let more = (all.len() > REMARKS).then(|| format!("and {} more", all.len() - REMARKS));
    cut.chain(more).collect()
}

/// One line of ASCII with nothing that could end an HTML comment, or that a gate searches a
/// comment for. All such characters stand in strings, where JSON can spell them out.
fn inert(value: &impl Serialize) -> String {
    let json = serde_json::to_string(value).expect("its keys are text");
    let mut shown = String::with_capacity(json.len());
    for (at, character) in json.char_indices() {
        let is_markup = "<>&`".contains(character)
            || (character == '-' && json[..at].ends_with('-'))
            || is_structure(&json, at, character);
        if (' '..='~').contains(&character) && !is_markup {
            shown.push(character);
            continue;
        }
        for unit in character.encode_utf16(&mut [0; 2]) {
            let _ = write!(shown, "\\u{unit:04x}");
        }
    }
    shown
}
