//! What every request passes through: the prefix, the cross-site check, a deadline, the body of
//! a failure, and the headers that confine a page.

use std::{sync::Arc, time::Duration};

use axum::{
    extract::{Request, State},
    http::{HeaderMap, HeaderValue, StatusCode, Uri, header},
    middleware::Next,
    response::{IntoResponse, Response},
};

use super::{Failure, Site, Visitor, session};

const DEADLINE: Duration = Duration::from_secs(25);

/// A response keeps any of these that it has set itself.
const HEADERS: [(&str, &str); 8] = [
    (
        "content-security-policy",
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; \
         media-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    // What is public now may be private in a minute.
    ("cache-control", "no-store"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    // With none at all, a browser would not name a form's origin either.
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("x-dns-prefetch-control", "off"),
    ("x-robots-tag", "noindex"),
];

pub async fn guard(State(site): State<Site>, mut request: Request, next: Next) -> Response {
    if let Some(uri) = without_prefix(request.uri(), &site.0.prefix) {
        *request.uri_mut() = uri;
    }
    if may_be_a_guess(&request) {
        request.headers_mut().remove(header::ACCEPT_ENCODING);
    }
    request.extensions_mut().insert(site.clone());
    let (uri, headers) = (request.uri().clone(), request.headers().clone());
    let is_read = request.method().is_safe();
    let mut response = if is_read || is_from_own_page(&site, &headers) {
        let answer = tokio::time::timeout(DEADLINE, next.run(request)).await;
        answer.unwrap_or_else(|_| Failure::Unavailable.into_response())
    } else {
        Failure::Forbidden("This request came from another site.".to_owned()).into_response()
    };
    if let Some(failure) = response.extensions_mut().remove::<Failure>() {
        response = if uri.path().starts_with("/api/") {
            failure.json()
        } else {
            let visitor = Visitor::anonymous(&site, Arc::default()).at(&uri);
            let known = match failure {
                Failure::Unavailable => None,
                _ => visitor.clone().identify(&headers).await.ok(),
            };
            failure.page(&known.unwrap_or(visitor), &maud::html! {})
        };
    }
    let status = response.status();
    metrics::counter!("runprint_pages_requests_total", "status" => status.as_str().to_owned())
        .increment(1);
    let headers = response.headers_mut();
    if status == StatusCode::UNAUTHORIZED {
        headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    }
    for (name, value) in HEADERS {
        let entry = headers.entry(name);
        entry.or_insert(HeaderValue::from_static(value));
    }
    response
}

/// A proxy in front may pass the public URL's path on, or take it off.
fn without_prefix(uri: &Uri, prefix: &str) -> Option<Uri> {
    let rest = uri.path_and_query()?.as_str().strip_prefix(prefix)?;
    match rest.bytes().next() {
        Some(b'/') => rest.parse().ok(),
        None | Some(b'?') => format!("/{rest}").parse().ok(),
        Some(_) => None,
    }
}

/// Another site could put guesses into a page through its query, and whoever sees the size of the
/// compressed answer would learn which of them the page has. The comment's links have no free text.
fn may_be_a_guess(request: &Request) -> bool {
    let relation = request.headers().get("sec-fetch-site");
    let query = request.uri().query().unwrap_or_default();
    let is_the_comments = |pair: &str| {
        ["", "utm_source=github", "utm_medium=pr_comment"].contains(&pair)
            || pair.starts_with("profile=")
    };
    relation.is_some_and(|it| it != "same-origin" && it != "none")
        && !query.split('&').all(is_the_comments)
}

/// Browsers say where a request comes from, and no page can make them lie.
fn is_from_own_page(site: &Site, headers: &HeaderMap) -> bool {
    let text = |name| Some(headers.get(name)?.to_str().unwrap_or_default());
    match (text("sec-fetch-site"), text("origin")) {
        (Some(relation), _) => relation == "same-origin",
        (None, Some(origin)) => {
            let host = origin.split_once("://").map(|(_, host)| host);
            site.0.origin.as_deref() == Some(origin) || (host.is_some() && host == text("host"))
        }
        // A program, which has no cookie that could be misused.
        (None, None) => session::SESSION.read(site, headers).is_none(),
    }
}
