//! The way through a list that is paged from the newest on.

use std::str::FromStr;

use maud::{Markup, html};

use crate::web::Failure;

const SEPARATOR: &str = "~";
/// Further back than this, "Newer" leads to the newest page.
const MAX_PLACES: usize = 30;

/// Where each page began on the way to this one, as the parameter `before` holds it.
pub struct Trail<'a>(Vec<&'a str>);

impl<'a> Trail<'a> {
    pub fn new(before: &'a str) -> Self {
        Self(
            before
                .split(SEPARATOR)
                .filter(|it| !it.is_empty())
                .collect(),
        )
    }

    /// `None` on the first page.
    pub fn place<T: FromStr>(&self) -> Result<Option<T>, Failure> {
        let refuse = |_| Failure::BadRequest("\"before\" names no page of this list.".to_owned());
        self.0
            .last()
            .map(|it| it.parse().map_err(refuse))
            .transpose()
    }

    /// `link` makes the address of a page from its `before`.
    pub fn buttons(
        &self,
        next: Option<&str>,
        nouns: &str,
        link: impl Fn(&str) -> String,
    ) -> Markup {
        let newer = self
            .0
            .split_last()
            .map(|(_, earlier)| earlier.join(SEPARATOR));
        let kept = &self.0[self.0.len().saturating_sub(MAX_PLACES)..];
        let older = next.map(|next| [kept, &[next]].concat().join(SEPARATOR));
        html! {
            @if newer.is_some() || older.is_some() {
                p .actions {
                    @if let Some(before) = newer { a #newer .button href=(link(&before)) { "Newer " (nouns) } }
                    @if let Some(before) = older { a #older .button href=(link(&before)) { "Older " (nouns) } }
                }
            }
        }
    }
}
