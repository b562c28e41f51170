//! Which jobs reached a destination, ran a program or installed a package.

use axum::{
    extract::{Query, rejection::QueryRejection},
    http::StatusCode,
    response::{IntoResponse, Response},
};
use maud::{Markup, html};

use super::{
    findings::Findings,
    parts,
    question::Question,
    shelf::{Library, Named},
};
use crate::web::{Failure, Text, Visitor};

const UNKNOWN: &str = "No job of it is stored, or you may not see it.";

pub async fn page(
    visitor: Visitor,
    query: Result<Query<Question>, QueryRejection>,
) -> Result<Response, Failure> {
    let (asked, site) = (query?.0, visitor.site());
    let mut page = parts::page("Search");
    let respond = |status: StatusCode, page, problem, answer: Markup| {
        let form = asked.form(&site.path("/search"), Some(problem));
        let body = html! { header .heading { h1 { "Search" } } (form) (answer) };
        Ok((status, visitor.page(page, body)).into_response())
    };
    let pattern = Some(asked.repo.trim().to_ascii_lowercase());
    let pattern = Vec::from_iter(pattern.filter(|it| it.contains('*')));
    let named = match asked.repo.trim() {
        "" => None,
        name if name.contains('*') => None,
        name if !name.contains('/') => {
            let problem = "Write it as OWNER/NAME.";
            return respond(StatusCode::BAD_REQUEST, page, problem, html! {});
        }
        name => match Named::find(&visitor, name).await {
            Err(Failure::NotFound) => {
                return respond(StatusCode::NOT_FOUND, page, UNKNOWN, html! {});
            }
            found => Some(found?),
        },
    };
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
            html! { p .muted { "Name a destination, a program, a package or an action. A defanged host or a URL will do. Days are UTC." } },
        ),
        Ok(Some((criteria, period))) => {
            let library = match named {
                Some(named) => Library {
                    shelves: vec![named.shelf],
                    ..Library::default()
                },
                None => Library::matching(&visitor, &pattern).await?,
            };
            if !pattern.is_empty() && library.names.is_empty() {
                return respond(StatusCode::NOT_FOUND, page, UNKNOWN, html! {});
            }
            let found = Findings::search(&visitor, &library.shelves, &criteria, period).await?;
            let answer = html! {
                (found.coverage())
                @if library.is_cut {
                    p .notice.warn { "Only the most recently recorded repositories were searched. Name any other to search it." }
                }
                (found.list(site, Some((&asked, &criteria))))
                @if asked.repo.trim().is_empty() {
                    p .muted.small { "This covers " a href=(site.path("/")) { "the repositories that you can see" } "." }
                }
            };
            (StatusCode::OK, answer)
        }
    };
    respond(status, page, "", answer)
}
