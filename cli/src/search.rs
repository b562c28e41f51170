//! `runprint search`.

use std::{fmt::Write, process::ExitCode};

use anyhow::Context;
use runprint_model::{
    text::visible,
    v1::{ActivityKind, Coverage, Criteria, Occurrence, SearchRequest, SearchResponse, Sighting},
};
use runprint_review::package_label;

use crate::{
    files,
    query::{
        client::{Connection, call},
        flags::{Activity, Period, page_size},
        json,
        table::{Cell, FAINT, PLAIN, STRONG, WARNING, paint, table},
        words::{self, counted, moment},
    },
};

/// Find which jobs reached a host, from which package, and since which commit
#[derive(clap::Args)]
pub struct Args {
    /// A host, '*.domain', address or CIDR range. It may be defanged, or a URL
    #[arg(value_name = "HOST")]
    destination: Option<String>,
    #[command(flatten)]
    activity: Activity,
    /// Only this repository's jobs
    #[arg(long, value_name = "OWNER/NAME")]
    repo: Option<String>,
    #[command(flatten)]
    period: Period,
    /// The most sightings to print, or 0 for all
    #[arg(long, value_name = "N", default_value_t = 200)]
    limit: usize,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let criteria = args.activity.criteria(args.destination);
    let mut asked = SearchRequest {
        criteria: Some(criteria.context("name a host, a --program or a --package")?),
        repository: args.repo.unwrap_or_default(),
        since: args.period.since,
        until: args.period.until,
        page_size: page_size(args.limit, 0).unwrap_or_default(),
        page_token: String::new(),
    };
    let found = args.connection.with(async |client| {
        // The first page's coverage holds for all, since later ones see no less.
        let mut found = call!(client.search(asked.clone()))?;
        while !found.next_page_token.is_empty()
            && let Some(size) = page_size(args.limit, found.sightings.len())
        {
            (asked.page_size, asked.page_token) = (size, found.next_page_token);
            let page = call!(client.search(asked.clone()))?;
            found.sightings.extend(page.sightings);
            found.next_page_token = page.next_page_token;
        }
        Ok(found)
    })?;
    if args.json {
        json::print(&found)?;
    } else {
        files::print(&report(found))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn report(mut found: SearchResponse) -> String {
    let first_seen = |it: &Sighting| Some(it.first_seen.as_ref()?.time?.seconds);
    found.sightings.sort_by_key(first_seen);
    let question = question(&found.criteria.unwrap_or_default());
    let count = counted(found.sightings.len() as u64, "sighting");
    let mut text = match (found.sightings.len(), found.next_page_token.is_empty()) {
        (0, _) => format!("No searched job has {question}.\n"),
        (1, true) => format!("{count} of {question}:\n"),
        (_, true) => format!("{count} of {question}, the earliest first:\n"),
        (_, false) => {
            let more = "There are MORE, maybe earlier ones: set --limit 0, or narrow the search.";
            format!("{count} of {question}. {}\n", paint(WARNING, more))
        }
    };
    for found in &found.sightings {
        let _ = write!(text, "\n{}", sighting(found));
    }
    text + "\n" + &coverage(&found.coverage.unwrap_or_default())
}

fn question(criteria: &Criteria) -> String {
    let parts = [
        ("", &criteria.destination),
        ("program ", &criteria.program),
        ("package ", &criteria.package),
    ];
    let asked = parts.iter().filter(|(_, text)| !text.is_empty());
    let asked = asked.map(|(label, text)| format!("{label}{}", visible(text)));
    let question = asked.collect::<Vec<_>>().join(" with ");
    if criteria.kinds.is_empty() {
        return question;
    }
    let kinds: Vec<_> = criteria.kinds().map(deed).collect();
    format!("{question} (only: {})", kinds.join("; "))
}

fn deed(kind: ActivityKind) -> &'static str {
    match kind {
        ActivityKind::Contacted => "contacted",
        ActivityKind::Claimed => "claimed by the job, unverified",
        ActivityKind::LookedUp => "looked up and never contacted",
        ActivityKind::Executed => "executed",
        ActivityKind::InstallScript => "its script ran",
        ActivityKind::Unspecified => "seen",
    }
}

fn sighting(found: &Sighting) -> String {
    let activity = found.activity.clone().unwrap_or_default();
    let package = activity.package.as_ref().map(package_label);
    let package = package.as_deref().map(words::name);
    let mut subject = match activity.kind() {
        ActivityKind::Executed => words::name(&activity.program),
        ActivityKind::InstallScript => package.clone().unwrap_or_default(),
        _ if activity.destination.is_empty() => words::NONE.to_owned(),
        _ => visible(&activity.destination),
    };
    if !activity.address.is_empty() {
        let _ = write!(subject, " at {}", visible(&activity.address));
    }
    let substrate = if activity.substrate {
        ", substrate"
    } else {
        ""
    };
    let mut text = format!(
        "{}  ({}{substrate})\n",
        paint(STRONG, &subject),
        deed(activity.kind())
    );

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
        ("chain", (!chain.is_empty()).then(|| chain.join(" → "))),
        (
            "seen in",
            Some(format!(
                "{more}{}",
                counted(found.profile_count.into(), "profile")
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

fn coverage(it: &Coverage) -> String {
    let since = it
        .since
        .map_or("the beginning".to_owned(), |at| moment(Some(at)));
    let mut text = format!("Period: from {since} to {}.\n", moment(it.until));
    let _ = write!(text, "Searched: {}", counted(it.searched_jobs, "job"));
    if it.searched_jobs > 0 {
        let (oldest, newest) = (moment(it.oldest_job_at), moment(it.newest_job_at));
        let _ = write!(text, ", which ended from {oldest} to {newest}");
    }
    if it.imported_jobs > 0 {
        let _ = write!(text, "; {} imported", it.imported_jobs);
    }
    let blind = [
        (it.incomplete_jobs, "incomplete"),
        (it.unrecorded_jobs, "unrecorded"),
        (it.running_jobs, "still running"),
    ];
    let blind = blind.map(|(count, how)| {
        paint(
            if count > 0 { WARNING } else { PLAIN },
            &format!("{count} {how}"),
        )
    });
    let _ = writeln!(text, ".\nBlind spots: {}.", blind.join(", "));
    if it.expired_before.is_some() {
        let expired = format!(
            "Jobs from before {} have expired.",
            moment(it.expired_before)
        );
        let _ = writeln!(text, "{}", paint(WARNING, &expired));
    }
    text
}
