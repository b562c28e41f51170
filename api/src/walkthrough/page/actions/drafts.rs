//! Saves what is typed on the page, wherever its place has gone meanwhile.

use std::{collections::HashMap, sync::Arc};

use runprint_store::github::walkthroughs::{ThreadTarget, Unchanged};
use runprint_walkthrough::{Account, HeadChains, limits, model::Anchor, reading_order};

use super::acting::Acting;
use crate::{walkthrough::page::posted::Editor, web::Failure, work::off_thread};

impl Acting<'_> {
    /// Takes out of `typed` what it has saved, and returns each editor's thread.
    pub async fn save(
        &self,
        typed: &mut Vec<(Editor, String)>,
    ) -> Result<Vec<(Editor, i64)>, Failure> {
        let (store, pull, mut saved) = (self.store, &self.loaded.pull, Vec::new());
        let anchors = self.anchors(typed).await?;
        let add =
            async |target, text: &str| store.add_draft(pull, &self.person, target, text).await;
        while let Some((editor, text)) = typed.first() {
            let limit = limits::TEXT_CHARS;
            if text.chars().count() > limit {
                return Err(Failure::BadRequest(format!(
                    "A comment has at most {limit} characters."
                )));
            }
            // Where its place has gone meanwhile, the text goes to the next best.
            let mut thread = Err(Unchanged::Gone);
            if let Editor::Edit {
                draft, thread: own, ..
            } = editor
            {
                thread = store
                    .change_draft(pull, self.person.id, *draft, Some(text))
                    .await
                    .map(|()| *own);
            }
            if let (Err(Unchanged::Gone), Editor::Edit { thread: id, .. } | Editor::Reply(id)) =
                (&thread, editor)
            {
                thread = add(ThreadTarget::Reply(*id), text).await;
            }
            if let Err(Unchanged::Gone) = thread {
                thread = add(ThreadTarget::New(anchors[target_of(editor)].clone()), text).await;
            }
            let thread = thread?;
            saved.push((typed.remove(0).0, thread));
        }
        Ok(saved)
    }

    /// By target. They are of the walkthrough as it is stored, which no mask has touched.
    async fn anchors(
        &self,
        typed: &[(Editor, String)],
    ) -> Result<HashMap<String, Anchor>, Failure> {
        if typed.is_empty() {
            return Ok(HashMap::new());
        }
        let targets: Vec<_> = typed
            .iter()
            .map(|(it, _)| target_of(it).to_owned())
            .collect();
        let (loaded, head) = (Arc::clone(&self.loaded), &self.loaded.walkthrough.head_sha);
        let stored = self.store.walkthrough(&loaded.pull, Some(head)).await?;
        let stored = stored.ok_or(Failure::NotFound)?;
        let found = off_thread(self.loaded.repo.name.as_str(), move || {
            let record = HeadChains::default();
            let (account, shown) = (
                Account::new(&stored, &record),
                reading_order(&loaded.walkthrough),
            );
            let ids = shown.iter().map(|it| it.block.id.as_str());
            let sections: HashMap<_, _> = ids.zip(&account.sections).collect();
            let anchor = |target: &str| match target.strip_prefix("b-") {
                // The author has applied another document meanwhile.
                Some(id) if !sections.contains_key(id) => Anchor {
                    block_id: format!("{id:.64}"),
                    claim: format!("{id:.64}"),
                    ..account.anchor(None)
                },
                id => account.anchor(id.map(|id| sections[id])),
            };
            targets.iter().map(|it| (it.clone(), anchor(it))).collect()
        });
        Ok(found.await?)
    }
}

/// Where a new thread for the editor's text would be opened.
fn target_of(editor: &Editor) -> &str {
    match editor {
        Editor::Comment(target) => target,
        Editor::Reply(_) | Editor::Edit { .. } => "unaccounted",
    }
}
