//! Finds the record's comment in a file: a bare body, or GitHub's JSON for a pull request's
//! comments.

use runprint_model::{CommitSha, saved};
use serde_json::Value;

use crate::comment::MARKER;

pub const MAX_COMMENT_FILE_BYTES: usize = 32 << 20;

struct Comment<'a> {
    author: &'a str,
    body: &'a str,
}

/// The body to judge, or why there is none.
pub fn select(file: &[u8], head: &CommitSha, author: Option<&str>) -> Result<String, String> {
    let text = saved::decode(file, MAX_COMMENT_FILE_BYTES).map_err(|error| error.to_string())?;
    if !text.trim_start().starts_with(['{', '[']) {
        return match author {
            None => Ok(text),
            Some(author) => Err(format!(
                "a bare body does not show that {author} wrote it; \
                 give the comments as GitHub's API returns them"
            )),
        };
    }
    // `gh api --paginate` writes one list after another.
    let pages: Result<Vec<Value>, _> = serde_json::Deserializer::from_str(&text)
        .into_iter()
        .collect();
    let pages = pages.map_err(|error| format!("it is neither a comment nor JSON: {error}"))?;
    let mut comments = Vec::new();
    for page in &pages {
        gather(page, &mut comments);
    }
    comments.retain(|comment| comment.body.trim_start().starts_with(MARKER));
    if comments.is_empty() {
        return Err(format!("no comment starts with the marker {MARKER}"));
    }
    match author {
        Some(author) => keep_author(&mut comments, author)?,
        None if matches!(&pages[..], [one] if one.get("body").is_some() && one.get("comments").is_none()) =>
            {}
        None => {
            return Err("anyone can post the marker, so a list of comments needs --author".into());
        }
    }

    let is_current = |comment: &Comment| {
        let mut markers = comment.body.trim_start().lines().take(4);
        markers.any(|line| line.to_ascii_lowercase().contains(head.as_str()))
    };
    if comments.iter().any(is_current) {
        comments.retain(is_current);
        if comments.iter().any(|other| other.body != comments[0].body) {
            return Err("several comments give different records of this head".to_owned());
        }
    }
    Ok(comments[comments.len() - 1].body.to_owned())
}

fn keep_author(comments: &mut Vec<Comment>, author: &str) -> Result<(), String> {
    let stranger = comments[0].author;
    comments.retain(|comment| !author.is_empty() && comment.author.eq_ignore_ascii_case(author));
    match stranger {
        _ if !comments.is_empty() => Ok(()),
        "" => Err(format!(
            "the marked comment does not show that {author} wrote it"
        )),
        _ => Err(format!(
            "the marked comment is by {stranger}, not by {author}"
        )),
    }
}

/// Takes the REST API's `user` and `gh pr view`'s `author`.
fn gather<'a>(value: &'a Value, comments: &mut Vec<Comment<'a>>) {
    if let Some(list) = value.get("comments").unwrap_or(value).as_array() {
        for item in list {
            gather(item, comments);
        }
    } else if let Some(body) = value.get("body").and_then(Value::as_str) {
        let login = value
            .pointer("/user/login")
            .or(value.pointer("/author/login"));
        let author = login.and_then(Value::as_str).unwrap_or("");
        comments.push(Comment { author, body });
    }
}
