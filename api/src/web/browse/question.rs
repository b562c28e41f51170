//! What the search and a history are asked, and the form that asks it.

use jiff::{civil::Date, tz::Offset};
use maud::{Markup, html};
use runprint_model::{
    search::{Criteria, list_of_hosts},
    text::visible,
    time::from_milliseconds,
    v1,
};
use serde::Deserialize;

const DAY_MS: i64 = 86_400_000;

/// Since and until, in milliseconds since 1970.
pub type Period = (Option<i64>, Option<i64>);

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Question {
    pub destination: String,
    program: String,
    package: String,
    read: String,
    wrote: String,
    ran: String,
    memory_of: String,
    environment_of: String,
    action: String,
    /// More destinations, as an advisory lists them.
    pub hosts: String,
    first_seen: String,
    pub repo: String,
    since: String,
    until: String,
    /// Which page: see [`super::paging::Trail`].
    pub before: String,
}

fn day(field: &str, text: &str) -> Result<Option<i64>, String> {
    if text.is_empty() {
        return Ok(None);
    }
    let midnight = text
        .parse::<Date>()
        .and_then(|date| Offset::UTC.to_timestamp(date.into()));
    let midnight = midnight.map_err(|_| format!("\"{field}\" is no date such as 2026-01-31"))?;
    Ok(Some(midnight.as_millisecond()))
}

impl Question {
    /// `None` if nothing is asked yet.
    pub fn check(&self) -> Result<Option<(Criteria, Period)>, String> {
        let asked = v1::Criteria {
            destination: self.destination.trim().to_owned(),
            program: self.program.trim().to_owned(),
            package: self.package.trim().to_owned(),
            read: self.read.trim().to_owned(),
            wrote: self.wrote.trim().to_owned(),
            ran: self.ran.trim().to_owned(),
            memory_of: self.memory_of.trim().to_owned(),
            environment_of: self.environment_of.trim().to_owned(),
            kinds: Vec::new(),
            action: self.action.trim().to_owned(),
            destinations: list_of_hosts(&self.hosts),
            first_seen_since: day("First seen since", &self.first_seen)?.map(from_milliseconds),
        };
        if asked == v1::Criteria::default() {
            return Ok(None);
        }
        let criteria = Criteria::try_from(&asked).map_err(|error| error.to_string())?;
        let (since, until) = (day("From", &self.since)?, day("Through", &self.until)?);
        if since.zip(until).is_some_and(|(since, until)| since > until) {
            return Err("the period ends before it begins".to_owned());
        }
        Ok(Some((criteria, (since, until.map(|day| day + DAY_MS)))))
    }

    /// All but the repository and the page.
    pub fn query(&self) -> Vec<(&str, &str)> {
        let own = [
            ("destination", &self.destination),
            ("program", &self.program),
            ("package", &self.package),
            ("action", &self.action),
            ("hosts", &self.hosts),
            ("first_seen", &self.first_seen),
            ("since", &self.since),
            ("until", &self.until),
        ];
        let accesses = self.accesses().map(|(name, _, value, _)| (name, value));
        own.into_iter()
            .chain(accesses)
            .map(|(name, value)| (name, value.trim()))
            .collect()
    }

    /// The name, label, value and hint of each field about files and processes.
    fn accesses(&self) -> [(&'static str, &'static str, &String, &'static str); 5] {
        [
            ("read", "Credential read", &self.read, "aws, a path, or *"),
            (
                "wrote",
                "File changed",
                &self.wrote,
                "git-hook, a path, or *",
            ),
            ("ran", "Written program run", &self.ran, "its name, or *"),
            (
                "memory_of",
                "Memory read",
                &self.memory_of,
                "Runner.Worker, or *",
            ),
            (
                "environment_of",
                "Environment read",
                &self.environment_of,
                "Runner.Worker, or *",
            ),
        ]
    }

    /// `repo` is what is wrong with the repository, or `None` where the route names it.
    pub fn form(&self, action: &str, repo: Option<&str>) -> Markup {
        let fields = [
            (
                "destination",
                "Destination",
                "search",
                &self.destination,
                "host, *.domain, address or range",
            ),
            ("program", "Program", "search", &self.program, "e.g. curl"),
            (
                "package",
                "Package",
                "search",
                &self.package,
                "name@1.2.3, or name < 1.3",
            ),
            (
                "repo",
                "Repository",
                "search",
                &self.repo,
                "OWNER/NAME, or OWNER/*",
            ),
            ("since", "From", "date", &self.since, ""),
            ("until", "Through", "date", &self.until, ""),
        ];
        html! {
            form .card.criteria role="search" action=(action) {
                @for (name, label, kind, value, hint) in fields.into_iter().filter(|it| it.0 != "repo" || repo.is_some()) {
                    @let problem = repo.filter(|it| name == "repo" && !it.is_empty());
                    div {
                        label for=(name) { (label) }
                        input id=(name) name=(name) type=(kind) value=(visible(value)) autocapitalize="none"
                            spellcheck="false" placeholder=[(!hint.is_empty()).then_some(hint)]
                            aria-invalid=[problem.map(|_| "true")] aria-describedby=[problem.map(|_| "problem")];
                        @if let Some(problem) = problem { p #problem .problem role="alert" { (problem) } }
                    }
                }
                button .button.primary { "Search" }
                details .accesses open[[&self.action, &self.hosts, &self.first_seen].iter().any(|it| !it.is_empty())] {
                    summary { "Actions, lists of hosts, and what is new" }
                    div .long {
                        label for="action" { "Action" }
                        input #action name="action" type="search" value=(visible(&self.action)) autocapitalize="none"
                            spellcheck="false" placeholder="OWNER/NAME@COMMIT";
                    }
                    div {
                        label for="first_seen" { "First seen since" }
                        input #first_seen name="first_seen" type="date" value=(visible(&self.first_seen));
                    }
                    div .long {
                        label for="hosts" { "Any of these hosts" }
                        textarea #hosts name="hosts" rows="3" spellcheck="false" placeholder="one on each line" {
                            @for line in self.hosts.lines() { (visible(line)) "\n" }
                        }
                    }
                }
                details .accesses open[self.accesses().iter().any(|it| !it.2.is_empty())] {
                    summary { "Files and processes" }
                    @for (name, label, value, hint) in self.accesses() {
                        div {
                            label for=(name) { (label) }
                            input id=(name) name=(name) type="search" value=(visible(value)) autocapitalize="none"
                                spellcheck="false" placeholder=(hint);
                        }
                    }
                }
            }
        }
    }
}
