//! An alert's event as a signed webhook, and as a message for Slack.

use std::fmt::Write;

use ring::hmac;
use runprint_model::{
    inert::shown_name,
    message::to_value,
    text::visible_json,
    v1::{AlertEvent, alert_event::Change},
};
use runprint_render::alert::{place, sentence};
use serde_json::json;

use crate::endpoint::{Endpoint, SendError};

pub async fn signed(
    endpoint: &Endpoint,
    secret: &str,
    event: &AlertEvent,
) -> Result<(), SendError> {
    let body = visible_json(&to_value(event).unwrap_or_default().to_string());
    let tag = hmac::sign(
        &hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()),
        body.as_bytes(),
    );
    let signature = format!("sha256={}", hex::encode(tag));
    let headers = [
        ("x-runprint-delivery", &*event.id),
        ("x-runprint-signature-256", &signature),
    ];
    endpoint.post(body, &headers).await
}

/// Slack makes no link or mention in a code span, and reads `<` and `&` even there.
fn code(text: &str) -> String {
    let shown = shown_name(if text.is_empty() { "-" } else { text });
    format!("`{}`", shown.replace('&', "&amp;").replace('>', "&gt;"))
}

/// One cause is one message, however far it spreads.
pub async fn slack(endpoint: &Endpoint, event: &AlertEvent) -> Result<(), SendError> {
    let change = match event.change() {
        Change::Spread => return Ok(()),
        Change::Opened | Change::Unspecified => "opened",
        Change::Accepted => "accepted",
        Change::Reopened => "opened again",
        Change::Test => "(a test)",
    };
    let job = event.job.clone().unwrap_or_default();
    let repository = job.run.as_ref().map_or("", |run| &run.repository);
    let mut text = format!(
        "*Runprint alert {change}:* {}\nIn {}, {}",
        sentence(&job, code),
        code(repository),
        place(&job, code)
    );
    if let Some(decision) = &event.decision {
        let _ = write!(
            text,
            "\nBy {}: {}",
            code(&decision.by),
            code(&decision.reason)
        );
    }
    let _ = match event.url.as_str() {
        "" => write!(text, "\n`runprint alerts show {}`", event.alert_id),
        url => write!(text, "\n{url}"),
    };
    let message =
        json!({"text": text, "link_names": false, "unfurl_links": false, "unfurl_media": false});
    endpoint.post(message.to_string(), &[]).await
}
