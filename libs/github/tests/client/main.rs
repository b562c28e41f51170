//! The client against the fake GitHub.

mod calls;
mod conformance;
mod network;

use runprint_fake_github::FakeGitHub;
use runprint_github::Credentials;

fn install_app(github: &FakeGitHub) -> Credentials {
    let app = github.register_app(&[
        ("actions", "read"),
        ("checks", "write"),
        ("contents", "read"),
        ("pull_requests", "write"),
    ]);
    github.install_app("acme");
    Credentials::app(app.id, app.private_key.as_bytes()).unwrap()
}
