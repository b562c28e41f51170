//! The repositories that a visitor may see.

use axum::response::Response;
use maud::html;

use super::{
    parts::{page, quick_search},
    shelf,
};
use crate::web::{Failure, Text, View, Visitor};

pub async fn home(visitor: Visitor) -> Result<Response, Failure> {
    let library = shelf::Library::of(&visitor).await?;
    let body = html! {
        header .heading { h1 { "Repositories" } (quick_search(&visitor, "")) }
        div .card {
            ul #repositories .rows {
                @for (name, view) in &library.names {
                    li .line {
                        a href=(visitor.site().path(&format!("/repos/{name}"))) { (Text(name)) }
                        @if *view == View::Public { span .badge { "public" } }
                    }
                }
            }
            @if library.names.is_empty() {
                p .empty {
                    "Nothing that you can see has been recorded."
                    @if visitor.is_anonymous() {
                        " " a href=(visitor.sign_in_path()) { "Sign in" } " for private repositories."
                    }
                }
            }
        }
        @if library.is_cut {
            p .muted.small {
                "Only the most recently recorded are listed. Any other is at " code { "/repos/OWNER/NAME" } "."
            }
        }
    };
    Ok(visitor.page(page("Repositories"), body))
}
