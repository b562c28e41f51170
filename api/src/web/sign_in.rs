//! Signing in, with GitHub or with a reader token, and out.

use axum::{
    Extension, Form, Router,
    extract::{DefaultBodyLimit, Query},
    http::{HeaderMap, HeaderValue, StatusCode, header},
    response::{IntoResponse, Redirect, Response},
    routing::{get, post},
};
use maud::html;
use runprint_github::{Client, OAuthClient, SIGN_IN_CALLBACK};
use runprint_model::BaseUrl;
use runprint_store::pages::Session;
use serde::Deserialize;
use tokio::time::timeout;

use super::{
    Failure, Page, Site, Visitor,
    authority::PATIENCE,
    session::{self, SESSION, SIGN_IN},
    visitor::admitted,
};

/// It has to fit a cookie.
const MAX_NEXT_BYTES: usize = 2000;
const MAX_FORM_BYTES: usize = 16 << 10;

pub fn routes() -> Router {
    Router::new()
        .route("/auth/sign-in", get(choose).post(with_token))
        .route("/auth/github", get(leave_for_github))
        .route(SIGN_IN_CALLBACK, get(return_from_github))
        .route("/auth/sign-out", post(sign_out))
        .layer(DefaultBodyLimit::max(MAX_FORM_BYTES))
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    next: String,
    token: String,
    state: String,
    code: String,
}

/// The route to go on to, which is never on another site.
fn local(next: &str) -> &str {
    let plain = |byte: u8| byte.is_ascii_graphic() && byte != b'\\';
    let is_local = next.starts_with('/') && !next.starts_with("//") && next.bytes().all(plain);
    if is_local && next.len() <= MAX_NEXT_BYTES && !next.starts_with("/auth/") {
        next
    } else {
        "/"
    }
}

struct OAuth<'a> {
    github: &'a Client,
    app: &'a OAuthClient,
    public_url: &'a BaseUrl,
}

impl<'a> OAuth<'a> {
    fn of(site: &'a Site) -> Option<Self> {
        Some(Self {
            github: site.github()?,
            app: site.0.settings.oauth.as_ref()?,
            public_url: site.public_url()?,
        })
    }

    fn callback(&self) -> String {
        format!("{}{SIGN_IN_CALLBACK}", self.public_url)
    }
}

fn redirect(target: &str, cookies: impl IntoIterator<Item = HeaderValue>) -> Response {
    let mut response = Redirect::to(target).into_response();
    for cookie in cookies {
        response.headers_mut().append(header::SET_COOKIE, cookie);
    }
    response
}

fn form(visitor: &Visitor, next: &str, problem: Option<(StatusCode, &str)>) -> Response {
    let (site, next) = (visitor.site(), local(next));
    let start = site.link("/auth/github", &[("next", next)]);
    // At the public URL, since the cookie has to be there when GitHub sends the browser back.
    let origin = OAuth::of(site).and(site.0.origin.as_ref());
    let body = html! {
        section .card.alone {
            h1 { "Sign in" }
            @if let Some((_, problem)) = problem {
                p .notice.warn role="alert" { (problem) }
            }
            @if let Some(origin) = origin {
                p { "You will see the reports of the repositories that you can read on GitHub." }
                p { a #with-github .button.primary href={ (origin) (start) } { "Sign in with GitHub" } }
                hr;
            }
            form method="post" action=(site.path("/auth/sign-in")) {
                input type="hidden" name="next" value=(next);
                label for="token" { @if origin.is_some() { "Or use a reader token" } @else { "Reader token" } }
                div .inline {
                    input #token type="password" name="token" required autocomplete="off";
                    button #with-token .button { "Use token" }
                }
                p .muted.small { "Whoever runs this service makes one with " code { "runprint token create" } "." }
            }
        }
    };
    let status = problem.map_or(StatusCode::OK, |(status, _)| status);
    (status, visitor.page(Page::new("Sign in"), body)).into_response()
}

async fn choose(visitor: Visitor, Query(fields): Query<Fields>) -> Response {
    form(&visitor, &fields.next, None)
}

async fn with_token(
    visitor: Visitor,
    headers: HeaderMap,
    Form(fields): Form<Fields>,
) -> Result<Response, Failure> {
    let site = visitor.site();
    let reader = admitted(site.0.readers.with_token(fields.token.trim()).await)?;
    let Some(id) = reader.as_ref().and_then(|reader| reader.token_id()) else {
        let problem = "That is no reader token, or it was revoked.";
        let problem = Some((StatusCode::UNAUTHORIZED, problem));
        return Ok(form(&visitor, &fields.next, problem));
    };
    let cookie = session::begin(site, &headers, &Session::Token(id.to_owned())).await?;
    Ok(redirect(&site.path(local(&fields.next)), [cookie]))
}

async fn leave_for_github(
    Extension(site): Extension<Site>,
    Query(fields): Query<Fields>,
) -> Result<Response, Failure> {
    let oauth = OAuth::of(&site).ok_or(Failure::NotFound)?;
    let (state, verifier) = (session::new_secret(), session::new_secret());
    let callback = oauth.callback();
    let url = (oauth.github).sign_in_url(oauth.app, &callback, &state, &verifier);
    // All of it is in the cookie, so that any replica can take the return.
    let next = session::encode(local(&fields.next));
    let cookie = SIGN_IN.set(&site, &format!("{state}.{verifier}.{next}"));
    Ok(redirect(url.as_str(), [cookie]))
}

async fn return_from_github(
    visitor: Visitor,
    headers: HeaderMap,
    Query(fields): Query<Fields>,
) -> Result<Response, Failure> {
    let site = visitor.site();
    let oauth = OAuth::of(site).ok_or(Failure::NotFound)?;
    let again = |next, status, problem| Ok(form(&visitor, next, Some((status, problem))));
    let cookie = SIGN_IN.read(site, &headers).unwrap_or_default();
    let parts: Vec<_> = cookie.split('.').collect();
    let (verifier, next) = match parts[..] {
        [state, verifier, next] if !state.is_empty() && state == fields.state => (verifier, next),
        _ => {
            let problem = "That sign-in was not begun in this browser, or took too long.";
            return again("/", StatusCode::BAD_REQUEST, problem);
        }
    };
    let next = session::decode(next).unwrap_or_default();
    if fields.code.is_empty() {
        return again(
            &next,
            StatusCode::FORBIDDEN,
            "GitHub did not authorise the sign-in.",
        );
    }
    let (github, callback) = (oauth.github, oauth.callback());
    let user = github.signed_in_user(oauth.app, &callback, &fields.code, verifier);
    let user = match timeout(PATIENCE, Box::pin(user)).await {
        Ok(answer) => answer.map_err(|error| error.to_string()),
        Err(late) => Err(late.to_string()),
    };
    let user = match user {
        Ok(user) => user,
        Err(error) => {
            tracing::warn!(%error, "a sign-in failed");
            return again(
                &next,
                StatusCode::BAD_GATEWAY,
                "GitHub did not confirm the sign-in.",
            );
        }
    };
    let session = Session::User {
        github_host: github.endpoints().host().to_owned(),
        id: user.id,
        login: user.login,
    };
    let cookie = session::begin(site, &headers, &session).await?;
    let cookies = [cookie, SIGN_IN.clear(site)];
    Ok(redirect(&site.path(local(&next)), cookies))
}

async fn sign_out(
    Extension(site): Extension<Site>,
    headers: HeaderMap,
) -> Result<Response, Failure> {
    session::end(&site, &headers).await?;
    Ok(redirect(&site.path("/"), [SESSION.clear(&site)]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_route_of_ours_is_gone_on_to() {
        assert_eq!(
            local("/public/runs/1?profile=a"),
            "/public/runs/1?profile=a"
        );
        let long = "/a".repeat(MAX_NEXT_BYTES);
        for next in [
            "",
            "https://other.test/",
            "//other.test",
            "/\\other.test",
            "/\t/other.test",
            "/a\r\nset-cookie: a=b",
            "/auth/github",
            &long,
        ] {
            assert_eq!(local(next), "/", "{next:?}");
        }
    }
}
