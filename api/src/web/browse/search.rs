//! Which jobs reached a destination, ran a program or installed a package.

use axum::{
    extract::{Query, rejection::QueryRejection},
    http::StatusCode,
    response::{IntoResponse, Response},
};
use jiff::{civil::Date, tz::Offset};
use maud::{Markup, html};
use runprint_model::{search::Criteria, text::visible, v1};
use serde::Deserialize;

use super::{
    findings::{Findings, Period},
    parts,
    shelf::{Library, Named},
};
use crate::web::{Failure, Text, Visitor};

const DAY_MS: i64 = 86_400_000;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Asked {
    destination: String,
    program: String,
    package: String,
    repo: String,
    since: String,
    until: String,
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

impl Asked {
    /// `None` if nothing is asked yet.
    fn check(&self) -> Result<Option<(Criteria, Period)>, String> {
        let asked = v1::Criteria {
            destination: self.destination.trim().to_owned(),
            program: self.program.trim().to_owned(),
            package: self.package.trim().to_owned(),
            ..v1::Criteria::default()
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

    fn form(&self, visitor: &Visitor) -> Markup {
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
                "e.g. name@1.2.3",
            ),
            (
                "repo",
                "Repository",
                "search",
                &self.repo,
                "all that you can see",
            ),
            ("since", "From", "date", &self.since, ""),
            ("until", "Through", "date", &self.until, ""),
        ];
        html! {
            form .card.criteria role="search" action=(visitor.site().path("/search")) {
                @for (name, label, kind, value, hint) in fields {
                    div {
                        label for=(name) { (label) }
                        input id=(name) name=(name) type=(kind) value=(visible(value)) autocapitalize="none"
                            spellcheck="false" placeholder=[(!hint.is_empty()).then_some(hint)];
                    }
                }
                button .button.primary { "Search" }
            }
        }
    }
}

pub async fn page(
    visitor: Visitor,
    query: Result<Query<Asked>, QueryRejection>,
) -> Result<Response, Failure> {
    let (asked, site) = (query?.0, visitor.site());
    let named = match asked.repo.trim() {
        "" => None,
        name => Some(Named::find(&visitor, name).await?),
    };
    let mut page = parts::page("Search");
    if let Some(named) = &named {
        page = page.within(named.name.clone());
    }
    let (status, answer) = match asked.check() {
        Err(problem) => (
            StatusCode::BAD_REQUEST,
            html! { p .notice.warn role="alert" { "Cannot search: " (Text(&problem)) "." } },
        ),
        Ok(None) => (
            StatusCode::OK,
            html! { p .muted { "Name a destination, a program or a package. A defanged host or a URL will do. Days are UTC." } },
        ),
        Ok(Some((criteria, period))) => {
            let library = match named {
                Some(named) => Library {
                    shelves: vec![named.shelf],
                    ..Library::default()
                },
                None => Library::of(&visitor).await?,
            };
            let found = Findings::search(&visitor, &library.shelves, &criteria, period).await?;
            let answer = html! {
                (found.coverage())
                @if library.is_cut {
                    p .notice.warn { "Only the most recently recorded repositories were searched. Name any other to search it." }
                }
                (found.list(site))
                @if asked.repo.trim().is_empty() {
                    p .muted.small { "This covers " a href=(site.path("/")) { "the repositories that you can see" } "." }
                }
            };
            (StatusCode::OK, answer)
        }
    };
    let body = html! { header .heading { h1 { "Search" } } (asked.form(&visitor)) (answer) };
    Ok((status, visitor.page(page, body)).into_response())
}
