//! The page is one form, so that every button sends all that is typed in it.
//!
//! A button's value and an editor's name are words with spaces between.

use std::fmt;

use maud::{Markup, html};
use sha2::{Digest, Sha256};

use crate::web::Failure;

/// A target is also its element's id: `b-ID` for a block, `f-N` for a file, `u-N` for that file's
/// hunks that no block covers, and `unaccounted`. Numbers are ids of threads, but for a draft's.
#[derive(Clone, PartialEq, Eq, derive_more::Display)]
pub enum Action {
    /// With the digest of the keys that the page showed, and the time of its newest comment.
    #[display("mark {target} {seal} {as_of}")]
    Mark {
        target: String,
        seal: String,
        as_of: i64,
    },
    #[display("unmark {_0}")]
    Unmark(String),
    #[display("read {thread} {as_of}")]
    Read { thread: i64, as_of: i64 },
    #[display("save {_0}")]
    Save(Editor),
    #[display("discard {draft}")]
    Discard { draft: i64 },
    #[display("submit")]
    Submit,
    #[display("resolve {_0}")]
    Resolve(i64),
    #[display("reopen {_0}")]
    Reopen(i64),
}

#[derive(Clone, PartialEq, Eq)]
pub enum Editor {
    Comment(String),
    Reply(i64),
    /// `shown` is the digest of the text that the page had, since another tab may have a later one.
    Edit {
        draft: i64,
        thread: i64,
        shown: String,
    },
}

pub struct Posted {
    pub action: Action,
    /// The editors in which something was typed.
    pub typed: Vec<(Editor, String)>,
}

pub fn digest(text: &str) -> String {
    hex::encode(&Sha256::digest(tidy(text).trim_start())[..8])
}

/// A browser sends every line break as CRLF.
fn tidy(text: &str) -> String {
    text.trim_end().replace("\r\n", "\n").replace('\r', "\n")
}

impl fmt::Display for Editor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Comment(target) => write!(f, "comment {target}"),
            Self::Reply(thread) => write!(f, "reply {thread}"),
            Self::Edit {
                draft,
                thread,
                shown,
            } => write!(f, "edit {draft} {thread} {shown}"),
        }
    }
}

impl Editor {
    fn parse(words: &[&str]) -> Option<Self> {
        Some(match *words {
            ["comment", target] => Self::Comment(target.to_owned()),
            ["reply", thread] => Self::Reply(thread.parse().ok()?),
            ["edit", draft, thread, shown] => Self::Edit {
                draft: draft.parse().ok()?,
                thread: thread.parse().ok()?,
                shown: shown.to_owned(),
            },
            _ => return None,
        })
    }
}

impl Action {
    fn parse(words: &[&str]) -> Option<Self> {
        Some(match *words {
            ["mark", target, seal, as_of] => Self::Mark {
                target: target.to_owned(),
                seal: seal.to_owned(),
                as_of: as_of.parse().ok()?,
            },
            ["unmark", target] => Self::Unmark(target.to_owned()),
            ["read", thread, as_of] => Self::Read {
                thread: thread.parse().ok()?,
                as_of: as_of.parse().ok()?,
            },
            ["save", ref editor @ ..] => Self::Save(Editor::parse(editor)?),
            ["discard", draft] => Self::Discard {
                draft: draft.parse().ok()?,
            },
            ["submit"] => Self::Submit,
            ["resolve", thread] => Self::Resolve(thread.parse().ok()?),
            ["reopen", thread] => Self::Reopen(thread.parse().ok()?),
            _ => return None,
        })
    }

    pub fn button(&self, class: &str, label: &str) -> Markup {
        html! { button class={ "button " (class) } name="action" value=(self) { (label) } }
    }
}

impl Posted {
    pub fn parse(fields: &[(String, String)]) -> Result<Self, Failure> {
        fn words(text: &str) -> Vec<&str> {
            text.split(' ').collect()
        }
        let pressed = fields.iter().find(|(name, _)| name == "action");
        let action = pressed.and_then(|(_, value)| Action::parse(&words(value)));
        let unknown =
            || Failure::BadRequest("That is no button of this page: reload it.".to_owned());
        let action = action.ok_or_else(unknown)?;
        let is_typed = |(editor, text): &(Editor, String)| match editor {
            _ if text.is_empty() => false,
            Editor::Edit { draft, shown, .. } => {
                *shown != digest(text) && action != Action::Discard { draft: *draft }
            }
            _ => true,
        };
        let editors = (fields.iter())
            .filter_map(|(name, text)| Some((Editor::parse(&words(name))?, tidy(text))));
        let typed = editors.filter(is_typed).collect();
        Ok(Self { action, typed })
    }
}
