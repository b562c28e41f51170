//! A search's sightings, and what it could not see.

use std::fmt::Write;

use runprint_model::{
    actor::package_label,
    kind::Kind,
    particulars::Particulars,
    text::{counted, visible},
    v1::{Coverage, Criteria, Occurrence, SearchResponse, Sighting},
};

use super::{
    table::{Cell, FAINT, PLAIN, STRONG, WARNING, paint, table},
    words::{self, moment},
};

pub fn search(mut found: SearchResponse) -> String {
    let first_seen = |it: &Sighting| Some(it.first_seen.as_ref()?.time?.seconds);
    found.sightings.sort_by_key(first_seen);
    let question = question(&found.criteria.unwrap_or_default());
    let count = counted(found.sightings.len(), "result");
    let mut text = match (found.sightings.len(), found.next_page_token.is_empty()) {
        (0, _) => format!("No searched job has {question}.\n"),
        (1, true) => format!("{count} for {question}:\n"),
        (_, true) => format!("{count} for {question}, the earliest first:\n"),
        (_, false) => {
            let more = "There are MORE, maybe earlier ones: set --limit 0, or narrow the search.";
            format!("{count} for {question}. {}\n", paint(WARNING, more))
        }
    };
    for found in &found.sightings {
        let _ = write!(text, "\n{}", sighting(found));
    }
    text + "\n" + &coverage(&found.coverage.unwrap_or_default())
}

fn question(criteria: &Criteria) -> String {
    let listed = match criteria.destinations.len() {
        0 => String::new(),
        count => format!("any of {count} destinations"),
    };
    let since = criteria
        .first_seen_since
        .map(|it| moment(Some(it)))
        .unwrap_or_default();
    let parts = [
        ("", &criteria.destination),
        ("", &listed),
        ("a read of the credential ", &criteria.read),
        ("a change of ", &criteria.wrote),
        ("a run of the written program ", &criteria.ran),
        ("access to the memory of ", &criteria.memory_of),
        ("a read of the environment of ", &criteria.environment_of),
        ("program ", &criteria.program),
        ("package ", &criteria.package),
        ("action ", &criteria.action),
        ("something first seen since ", &since),
    ];
    let asked = parts.iter().filter(|(_, text)| !text.is_empty());
    let asked = asked.map(|(label, text)| format!("{label}{}", visible(text)));
    let question = asked.collect::<Vec<_>>().join(" with ");
    if criteria.kinds.is_empty() {
        return question;
    }
    let kinds: Vec<_> = criteria.kinds().map(|it| Kind::of(it).deed).collect();
    format!("{question} (only: {})", kinds.join("; "))
}

fn sighting(found: &Sighting) -> String {
    let activity = found.activity.clone().unwrap_or_default();
    let package = activity.package.as_ref().map(package_label);
    let package = package.as_deref().map(words::name);
    let mut subject = match (activity.destination.as_str(), activity.name.as_str()) {
        _ if !Kind::of(activity.kind()).is_of_process() => package.clone().unwrap_or_default(),
        ("", "") => words::name(&activity.program),
        ("", name) => words::name(name),
        (destination, _) => visible(destination),
    };
    if !activity.address.is_empty() {
        let _ = write!(subject, " at {}", visible(&activity.address));
    }
    if !found.ports.is_empty() {
        let _ = write!(subject, " port {}", words::list(&found.ports));
    }
    let substrate = if activity.substrate {
        ", background"
    } else {
        ""
    };
    let mut text = format!(
        "{}  ({}{substrate})\n",
        paint(STRONG, &subject),
        Kind::of(activity.kind()).deed
    );

    let details = Particulars::from(&activity).phrases(1, visible);
    let job = words::job_in(&found.workflow, &found.job);
    let chain: Vec<_> = activity.chain.iter().map(|it| words::name(it)).collect();
    let more = if found.count_is_capped {
        "more than "
    } else {
        ""
    };
    for (label, value) in [
        (
            "job",
            Some(format!("{} · {job}", words::name(&found.repository))),
        ),
        ("package", package),
        (
            "commit",
            Some(visible(&activity.commit_sha)).filter(|it| !it.is_empty()),
        ),
        ("detail", (!details.is_empty()).then(|| details.join(" · "))),
        ("chain", (!chain.is_empty()).then(|| chain.join(" → "))),
        (
            "seen in",
            Some(format!(
                "{more}{}",
                counted(found.profile_count as usize, "profile")
            )),
        ),
    ] {
        if let Some(value) = value {
            let _ = writeln!(text, "  {}  {value}", paint(FAINT, &format!("{label:7}")));
        }
    }
    let mut ends = Vec::from_iter(found.first_seen.as_ref().map(|it| occurrence("first", it)));
    let last = found.last_seen.as_ref().filter(|_| found.profile_count > 1);
    ends.extend(last.map(|it| occurrence("last", it)));
    text + &table(&ends)
}

fn occurrence(label: &str, seen: &Occurrence) -> Vec<Cell> {
    let place = match seen.pull_request {
        0 => words::name(seen.git_ref.trim_start_matches("refs/heads/")),
        number => words::pull_request(number),
    };
    vec![
        (FAINT, format!("  {label:7}")),
        (PLAIN, moment(seen.time)),
        (STRONG, words::commit(&seen.commit_sha)),
        words::identity(seen.identity()),
        (PLAIN, words::name(&seen.profile_id)),
        (PLAIN, place),
    ]
}

pub fn coverage(it: &Coverage) -> String {
    let since = it
        .since
        .map_or("the beginning".to_owned(), |at| moment(Some(at)));
    let mut text = format!("Period: from {since} to {}.\n", moment(it.until));
    let _ = write!(
        text,
        "Searched: {}",
        counted(it.searched_jobs.try_into().unwrap_or(usize::MAX), "job")
    );
    if it.searched_jobs > 0 {
        let (oldest, newest) = (moment(it.oldest_job_at), moment(it.newest_job_at));
        let _ = write!(text, ", which ended from {oldest} to {newest}");
    }
    text.push_str(".\n");
    if it.blind_spots.is_empty() {
        let until = moment(it.folded_until);
        return text + &format!("No blind spot in what agents had delivered by {until}.\n");
    }
    text.push_str("Blind spots:\n");
    for spot in &it.blind_spots {
        let _ = writeln!(text, "  {}", paint(WARNING, &visible(&spot.description)));
    }
    text
}
