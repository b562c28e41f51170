//! What stands around every page.

use axum::response::{Html, IntoResponse, Response};
use maud::{DOCTYPE, Markup, html};
use runprint_github::RepoName;
use runprint_model::text::visible;

use super::{
    Failure, Repo, Text, Visitor,
    assets::{Asset, ICON, SHELL_CSS, SHELL_JS},
};

#[must_use]
pub struct Page {
    title: String,
    repository: Option<RepoName>,
    assets: Vec<&'static Asset>,
    wide: bool,
}

impl Page {
    /// The title may be anybody's text.
    pub fn new(title: impl AsRef<str>) -> Self {
        Self {
            title: visible(title.as_ref()),
            repository: None,
            assets: vec![&SHELL_CSS, &SHELL_JS],
            wide: false,
        }
    }

    /// Names it in the bar and in the title, and confines the bar's search to it.
    pub fn repository(self, repo: &Repo) -> Self {
        self.within(repo.name.clone())
    }

    pub(super) fn within(mut self, name: RepoName) -> Self {
        self.repository = Some(name);
        self
    }

    /// A stylesheet, or a script, which is loaded as a module.
    pub fn asset(mut self, asset: &'static Asset) -> Self {
        self.assets.push(asset);
        self
    }

    /// Takes the window's whole width.
    pub fn wide(mut self) -> Self {
        self.wide = true;
        self
    }
}

impl Visitor {
    /// The page, with `body` as its main content.
    #[allow(clippy::needless_pass_by_value, reason = "both are made for this call")]
    pub fn page(&self, page: Page, body: Markup) -> Response {
        let site = self.site();
        let markup = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    meta name="color-scheme" content="light dark";
                    meta name="format-detection" content="telephone=no, address=no, email=no";
                    title {
                        (page.title)
                        @if let Some(name) = &page.repository { " · " (name) }
                        " · Runprint"
                    }
                    link rel="icon" href=(ICON.link(site));
                    @for asset in &page.assets {
                        @if asset.extension() == "css" {
                            link rel="stylesheet" href=(asset.link(site));
                        } @else {
                            script type="module" src=(asset.link(site)) {}
                        }
                    }
                }
                body .wide[page.wide] data-route=[self.is_anonymous().then(|| self.route())] {
                    a .skip href="#content" { "Skip to content" }
                    (self.bar(page.repository.as_ref()))
                    main #content tabindex="-1" { (body) }
                }
            }
        };
        Html(markup.into_string()).into_response()
    }

    fn bar(&self, repository: Option<&RepoName>) -> Markup {
        let site = self.site();
        let within = ("repo", repository.map_or("", RepoName::as_str));
        html! {
            header .bar {
                nav aria-label="Site" {
                    a .brand href=(site.path("/")) {
                        img src=(ICON.link(site)) alt="" width="22" height="22";
                        span { "Runprint" }
                    }
                    @if let Some(name) = repository {
                        a .crumb href=(site.path(&format!("/repos/{name}"))) { (name) }
                    }
                    div .tools {
                        a href=(site.link("/alerts", &[within])) { "Alerts" }
                        a href=(site.link("/search", &[within])) { "Search" }
                        @if self.is_anonymous() {
                            a #sign-in href=(self.sign_in_path()) { "Sign in" }
                        } @else {
                            span #who .muted { (Text(self.user().map_or("Reader token", |user| &user.login))) }
                            form method="post" action=(site.path("/auth/sign-out")) {
                                button #sign-out .plain { "Sign out" }
                            }
                        }
                    }
                }
            }
        }
    }
}

impl Failure {
    /// With `more` below its message.
    pub fn page(&self, visitor: &Visitor, more: &Markup) -> Response {
        let (status, title, message) = self.describe();
        let could_help = matches!(self, Self::NotFound | Self::SignInNeeded);
        let body = html! {
            section .card.alone {
                h1 { (title) }
                p { (Text(message)) }
                (more)
                @if could_help && visitor.is_anonymous() {
                    p .muted { "The reports of a private repository need a sign-in." }
                    p { a .button.primary href=(visitor.sign_in_path()) { "Sign in" } }
                } @else if could_help {
                    p .muted {
                        "Check that the link is whole, and that you can read the repository. \
                         While GitHub cannot be asked, every repository counts as private."
                    }
                }
            }
        };
        (status, visitor.page(Page::new(title), body)).into_response()
    }
}
