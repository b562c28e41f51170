//! The flags that choose jobs.

use std::path::PathBuf;

use anyhow::{Context, anyhow, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use jiff::{civil, tz::TimeZone};
use runprint_model::{
    Timestamp,
    kind::KINDS,
    search::list_of_hosts,
    time,
    v1::{ActivityKind, Criteria, ProfileFilter},
};

use crate::files;

#[derive(clap::Args)]
pub struct Period {
    /// Only jobs that ended at or after this: 2026-08-01, 2026-08-01T12:00Z, or 7d for a week ago
    #[arg(long, value_name = "TIME", value_parser = moment)]
    pub since: Option<Timestamp>,
    /// Only jobs that began before this
    #[arg(long, value_name = "TIME", value_parser = moment)]
    pub until: Option<Timestamp>,
}

/// With no offset, it is in UTC.
fn moment(text: &str) -> anyhow::Result<Timestamp> {
    let text = text.trim();
    let instant = if let Ok(instant) = text.parse::<jiff::Timestamp>() {
        instant
    } else if let Ok(civil) = text.trim_end_matches(" UTC").parse::<civil::DateTime>() {
        civil.to_zoned(TimeZone::UTC)?.timestamp()
    } else {
        let span = humantime::parse_duration(text.trim_end_matches(" ago"));
        let span = span.map_err(|_| anyhow!("expected 2026-08-01, 2026-08-01T12:00Z or 7d"))?;
        let then = jiff::Timestamp::now().checked_sub(span).ok();
        then.context("it is too long ago")?
    };
    Ok(time::from_instant(instant))
}

fn kind() -> impl TypedValueParser<Value = ActivityKind> {
    let named = |name: String| KINDS.iter().find(|it| it.name == name).map(|it| it.id);
    PossibleValuesParser::new(KINDS.map(|kind| kind.name))
        .map(move |it| named(it).unwrap_or_default())
}

/// All of the criteria but the destination.
#[derive(clap::Args)]
pub struct Activity {
    /// Only what this program did, or that it ran. A final * stands for any ending
    #[arg(long, value_name = "NAME")]
    program: Option<String>,
    #[arg(long, value_name = "PACKAGE")]
    #[arg(
        help = "Only this package and what its scripts did: [ECOSYSTEM:]NAME[@VERSION]. The version may be a list or a range, such as '>= 1.0, < 1.3'"
    )]
    package: Option<String>,
    #[arg(long, value_name = "ACTION")]
    #[arg(
        help = "Only this action and what it did: OWNER/NAME[@COMMIT], or with a ref or a range"
    )]
    action: Option<String>,
    /// Only the destinations in this file, as an advisory lists them. - is standard input
    #[arg(long, value_name = "FILE")]
    hosts_file: Option<PathBuf>,
    /// Only what no searched repository had before this, such as 7d
    #[arg(long, value_name = "TIME", value_parser = moment)]
    first_seen: Option<Timestamp>,
    /// Only reads of this credential: a family such as aws, the end of a path, or '*'
    #[arg(long, value_name = "NAME")]
    read: Option<String>,
    /// Only changes of this sensitive file: a place such as git-hook, the end of a path, or '*'
    #[arg(long, value_name = "NAME")]
    wrote: Option<String>,
    /// Only runs of a program of this name that the job wrote, or '*'
    #[arg(long, value_name = "NAME")]
    ran: Option<String>,
    /// Only access to this process's memory: Runner.Worker, Runner.Listener, job-process, other-process or '*'
    #[arg(long, value_name = "NAME")]
    memory_of: Option<String>,
    /// Only reads of this process's environment, by the same names
    #[arg(long, value_name = "NAME")]
    environment_of: Option<String>,
    /// Only these kinds of activity [default: all]
    #[arg(long, value_delimiter = ',', value_parser = kind())]
    kind: Vec<ActivityKind>,
}

impl Activity {
    /// `None` if no flag is set.
    pub fn criteria(self, destination: Option<String>) -> anyhow::Result<Option<Criteria>> {
        let mut destinations = Vec::new();
        if let Some(path) = &self.hosts_file {
            destinations = list_of_hosts(&files::read_text(path)?);
            ensure!(
                !destinations.is_empty(),
                "{} lists no host",
                files::name(path)
            );
        }
        // A flag that is given empty must be refused, and not widen the search.
        let mut has_empty = false;
        let mut text = |flag: Option<String>| {
            has_empty |= flag.as_deref() == Some("");
            flag.unwrap_or_default()
        };
        let criteria = Criteria {
            destination: text(destination),
            program: text(self.program),
            package: text(self.package),
            action: text(self.action),
            read: text(self.read),
            wrote: text(self.wrote),
            ran: text(self.ran),
            memory_of: text(self.memory_of),
            environment_of: text(self.environment_of),
            kinds: self.kind.into_iter().map(Into::into).collect(),
            destinations,
            first_seen_since: self.first_seen,
        };
        Ok((has_empty || criteria != Criteria::default()).then_some(criteria))
    }
}

#[derive(clap::Args)]
pub struct Filter {
    /// Only these repositories' jobs. A * stands for any text
    #[arg(long, value_name = "OWNER/NAME")]
    repo: Option<String>,
    /// Only this head commit's; 7 digits are enough
    #[arg(long, value_name = "SHA")]
    commit: Option<String>,
    /// Only this pull request's; needs --repo
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    pr: Option<u64>,
    /// Only this workflow run's
    #[arg(long, value_name = "ID", value_parser = clap::value_parser!(u64).range(1..))]
    run: Option<u64>,
    /// Only this workflow's: its name, or its file's
    #[arg(long, value_name = "NAME")]
    workflow: Option<String>,
    /// Only this job: its YAML key or its name
    #[arg(long, value_name = "NAME")]
    job: Option<String>,
    /// Only jobs that reached or looked up this host, *.domain, address or CIDR range
    #[arg(long, value_name = "HOST")]
    destination: Option<String>,
    #[command(flatten)]
    activity: Activity,
}

impl TryFrom<Filter> for ProfileFilter {
    type Error = anyhow::Error;

    fn try_from(flags: Filter) -> anyhow::Result<Self> {
        Ok(Self {
            repository: flags.repo.unwrap_or_default(),
            commit_sha: flags.commit.unwrap_or_default(),
            pull_request: flags.pr.unwrap_or_default(),
            run_id: flags.run.unwrap_or_default(),
            workflow: flags.workflow.unwrap_or_default(),
            job: flags.job.unwrap_or_default(),
            criteria: flags.activity.criteria(flags.destination)?,
        })
    }
}

/// The size of the next page, when `fetched` of at most `limit` are in. 0 is no limit.
pub fn page_size(limit: usize, fetched: usize) -> Option<u32> {
    const LARGEST: usize = 1000;
    let left = if limit == 0 {
        LARGEST
    } else {
        limit.saturating_sub(fetched)
    };
    u32::try_from(left.min(LARGEST))
        .ok()
        .filter(|size| *size > 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_is_a_date_an_instant_or_a_span_back_from_now() {
        for text in [
            "2026-08-01",
            "2026-08-01 00:00",
            "2026-08-01 00:00 UTC",
            "2026-08-01T00:00Z",
            "2026-08-01T02:00:00+02:00",
        ] {
            assert_eq!(moment(text).unwrap().seconds, 1_785_542_400, "{text}");
        }
        let ago = jiff::Timestamp::now().as_second() - moment("7d").unwrap().seconds;
        assert!((604_000..=604_800).contains(&ago), "{ago}");
        for text in ["01/08/2026", "2026-13-01", "7", "yesterday", "999999999y"] {
            assert!(moment(text).is_err(), "{text}");
        }
    }
}
