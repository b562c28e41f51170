//! Marks a block or a file as it was shown.

use std::sync::Arc;

use runprint_walkthrough::{Account, Key};

use super::acting::Acting;
use crate::{
    walkthrough::page::{news::last_comment, placement::Threads},
    web::Failure,
    work::off_thread,
};

impl Acting<'_> {
    /// With the page's seal and time it marks, and without them it takes the mark back.
    pub async fn mark(&self, target: &str, shown: Option<(&str, i64)>) -> Result<String, Failure> {
        let (loaded, name, user) = (Arc::clone(&self.loaded), target.to_owned(), self.person.id);
        let as_of = shown.map_or(0, |(_, as_of)| as_of);
        let found = off_thread(self.loaded.repo.name.as_str(), move || {
            let account = Account::new(&loaded.walkthrough, &loaded.record);
            let section = name.strip_prefix("b-").and_then(|id| account.section(id));
            let threads = Threads::place(&loaded.threads, &account);
            let threads = section.map_or(&[][..], |it| threads.on(it.placed.block));
            let comments = threads.iter().filter_map(|it| last_comment(it, as_of));
            let comments: Vec<_> = comments.map(|it| Key::of_comment(it.id)).collect();
            (keys_of(&account, &name), comments, account.is_author(user))
        });
        let (keys, comments, is_author) = found.await?;
        let is_as_shown =
            |keys: &Vec<Key>| shown.is_none_or(|(seal, _)| Key::of_all(keys).as_str() == seal);
        let keys = keys.filter(is_as_shown).ok_or_else(|| {
            Failure::BadRequest(
                "Nothing was marked: this has changed since the page was loaded, or a chain has \
                 been recorded for it. Go back, reload and read it again."
                    .to_owned(),
            )
        })?;
        let (store, pull) = (self.store, &self.loaded.pull);
        if shown.is_some() {
            // Settled now, or another could apply the same words and so make this mark count.
            let may_allow = !is_author && self.can_write().await?;
            store
                .mark(pull, &self.person, may_allow, &[keys, comments].concat())
                .await?;
        } else {
            store.unmark(pull, user, &keys).await?;
        }
        Ok(target.to_owned())
    }
}

/// What a mark on the target records.
fn keys_of(account: &Account, target: &str) -> Option<Vec<Key>> {
    let (kind, name) = target.split_once('-')?;
    let file = || {
        name.parse()
            .ok()
            .filter(|file| *file < account.diff.files.len())
    };
    match kind {
        "b" => account
            .section(name)
            .map(|it| [&it.keys[..], &[it.words_key()]].concat()),
        "f" => Some(account.file_keys(file()?)),
        "u" => {
            let file = file()?;
            let hunks = account.uncovered.iter().filter(|id| id.file == file);
            Some(hunks.map(|id| account.diff.hunk(*id).key.clone()).collect())
        }
        _ => None,
    }
}
