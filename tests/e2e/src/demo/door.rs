//! The demo's one address. It listens outside the closed network, and passes requests for
//! Runprint's pages in, as a maintainer who has signed in.

use std::net::TcpListener;

use axum::{
    Router,
    body::Bytes,
    http::{StatusCode, header, request::Parts},
    response::{Html, IntoResponse, Redirect, Response},
    routing::{any, get},
};
use reqwest::{Client, redirect::Policy};

const INSIDE: &str = "http://127.0.0.1:7412";

/// Run both futures in the closed network. `pages` is the path of Runprint's pages.
pub async fn open(
    listener: TcpListener,
    pull_page: String,
    pages: &str,
) -> impl Future<Output = ()> + use<> {
    let builder = Client::builder().no_proxy().redirect(Policy::none());
    let client = builder
        .tls_built_in_root_certs(false)
        .build()
        .expect("an HTTP client");
    let session = sign_in(&client).await.expect("sign in");
    let pass_on = any(async move |head: Parts, body: Bytes| {
        let answer = pass_on(&client, &session, head, body).await;
        answer.unwrap_or_else(|_| StatusCode::BAD_GATEWAY.into_response())
    });
    let home = any(async || Redirect::to("/"));
    let router = Router::new()
        .route("/", get(async move || Html(pull_page)))
        .route(&format!("{pages}/"), pass_on.clone())
        .route(&format!("{pages}/{{*rest}}"), pass_on)
        .route(&format!("{pages}/auth/{{*rest}}"), home.clone())
        // Links to GitHub, of which the demo has one page.
        .fallback(home);
    listener.set_nonblocking(true).expect("set non-blocking");
    let listener = tokio::net::TcpListener::from_std(listener).expect("register the socket");
    async { axum::serve(listener, router).await.expect("serve") }
}

/// Goes to the fake GitHub and back as a browser would. Returns the session's cookie.
async fn sign_in(client: &Client) -> Option<String> {
    let location = |it: &reqwest::Response| {
        Some(
            it.headers()
                .get(header::LOCATION)?
                .to_str()
                .ok()?
                .to_owned(),
        )
    };
    let cookies = |it: &reqwest::Response| {
        let lines = it.headers().get_all(header::SET_COOKIE).into_iter();
        let pairs = lines.filter_map(|line| line.to_str().ok()?.split(';').next());
        pairs.collect::<Vec<_>>().join("; ")
    };
    let leaving = client
        .get(format!("{INSIDE}/auth/github"))
        .send()
        .await
        .ok()?;
    let back = location(&client.get(location(&leaving)?).send().await.ok()?)?;
    let back = client.get(format!("{INSIDE}{}", &back[back.find("/auth/")?..]));
    let signed_in = back
        .header(header::COOKIE, cookies(&leaving))
        .send()
        .await
        .ok()?;
    signed_in
        .status()
        .is_redirection()
        .then(|| cookies(&signed_in))
}

async fn pass_on(
    client: &Client,
    session: &str,
    mut head: Parts,
    body: Bytes,
) -> reqwest::Result<Response> {
    head.headers.remove(header::COOKIE);
    let request = client.request(head.method, format!("{INSIDE}{}", head.uri));
    let request = request
        .headers(head.headers)
        .header(header::COOKIE, session);
    let answer = request.body(body).send().await?;
    let (status, mut headers) = (answer.status(), answer.headers().clone());
    headers.remove(header::TRANSFER_ENCODING);
    Ok((status, headers, answer.bytes().await?).into_response())
}
