//! Which rows of the tree are shown. `report.js` matches in the same way while one types.

use runprint_model::text::visible;
use runprint_render::report::{Process, Row};

use super::row_text::RowText;
use crate::web::Failure;

const MAX_BYTES: usize = 500;
/// Only a row that has this badge matches, whatever its names say.
pub const MARKS: [&str; 4] = ["added", REMOVED, "claimed", "background"];
const REMOVED: &str = "removed";

/// A row matches if each word is somewhere in it or in the processes above it. A number matches
/// only a whole port or pid.
#[derive(Default)]
pub struct Filter {
    pub typed: String,
    words: Vec<String>,
}

fn plain(text: &str) -> String {
    text.to_lowercase().replace("[.]", ".")
}

impl Filter {
    pub fn new(typed: &str) -> Result<Self, Failure> {
        if typed.len() > MAX_BYTES {
            let why = format!("A filter has at most {MAX_BYTES} bytes.");
            return Err(Failure::BadRequest(why));
        }
        let typed = visible(typed.trim());
        let words = typed.split_whitespace().map(plain).collect();
        Ok(Self { typed, words })
    }

    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    /// What the job no longer does is no row of its tree, unless it is asked for.
    pub fn admits(&self, row: &Row, text: &RowText) -> bool {
        let has_mark = |mark: &str| text.badges().any(|it| it == mark);
        if has_mark(REMOVED) && !self.words.iter().any(|word| word == REMOVED) {
            return false;
        }
        if self.is_empty() {
            return true;
        }
        let above = row.path.iter().map(Process::shown);
        let above = above.chain(row.steps());
        let all: Vec<_> = above.chain(text.words().map(Into::into)).collect();
        let all = plain(&visible(&all.join(" ")));
        self.words.iter().all(|word| match word.as_str() {
            mark if MARKS.contains(&mark) => has_mark(mark),
            number if number.bytes().all(|byte| byte.is_ascii_digit()) => {
                all.split([' ', ',']).any(|it| it == number)
            }
            part => all.contains(part),
        })
    }
}
