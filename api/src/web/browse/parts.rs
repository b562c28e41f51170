//! What the pages that span jobs have in common.

use maud::{Markup, html};

use crate::web::{Page, Visitor, assets::BROWSE_CSS};

pub fn page(title: &str) -> Page {
    Page::new(title).asset(&BROWSE_CSS)
}

/// A search for a destination, in one repository or in all.
pub fn quick_search(visitor: &Visitor, repo: &str) -> Markup {
    html! {
        form .inline.quick role="search" action=(visitor.site().path("/search")) {
            @if !repo.is_empty() { input type="hidden" name="repo" value=(repo); }
            input type="search" name="destination" required aria-label="Search for a destination"
                placeholder="Host, *.domain or address" autocapitalize="none" spellcheck="false";
            button .button { "Search" }
        }
    }
}
