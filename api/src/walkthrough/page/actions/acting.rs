//! Who presses a button, and on which walkthrough.

use std::sync::Arc;

use runprint_render::Public;
use runprint_store::{Store, github::walkthroughs::Unchanged};
use runprint_walkthrough::model::Person;

use crate::{
    walkthrough::{
        load::{Loaded, load},
        page::reading::{Address, Selection},
    },
    web::{Failure, Permission, Visitor},
};

pub struct Acting<'a> {
    pub visitor: &'a Visitor,
    pub store: &'a Store,
    pub loaded: Arc<Public<Loaded>>,
    pub person: Person,
}

impl<'a> Acting<'a> {
    pub async fn begin(
        visitor: &'a Visitor,
        address: &Address,
        selection: &Selection,
    ) -> Result<Self, Failure> {
        let (repo, number) = address.open(visitor).await?;
        let person = match visitor.user() {
            Some(user) => Person {
                id: user.id,
                login: user.login.clone(),
            },
            None if visitor.is_anonymous() => return Err(Failure::SignInNeeded),
            None => {
                return Err(Failure::Forbidden(
                    "Reviewing needs a sign-in with GitHub.".into(),
                ));
            }
        };
        let loaded = load(visitor, &repo, number, &selection.revision).await?;
        let (loaded, store) = (loaded.ok_or(Failure::NotFound)?, visitor.site().store());
        // With no webhook, the commenter hears of a merge only at its next look.
        let api = visitor
            .site()
            .github()
            .ok_or(Failure::Unavailable)?
            .repository(repo.name);
        let pull = Box::pin(api.pull_request(number))
            .await?
            .ok_or(Failure::NotFound)?;
        if let Some(merged_at) = pull.merged_at {
            let (head, at) = (pull.head.sha.as_str(), merged_at.as_millisecond());
            store.freeze_walkthroughs(&loaded.pull, head, at).await?;
        }
        Ok(Self {
            visitor,
            store,
            loaded: Arc::new(loaded),
            person,
        })
    }

    pub async fn can_write(&self) -> Result<bool, Failure> {
        Ok(self.visitor.permission(&self.loaded.repo).await? >= Permission::Write)
    }
}

impl From<Unchanged> for Failure {
    fn from(unchanged: Unchanged) -> Self {
        match unchanged {
            Unchanged::Store(error) => error.into(),
            Unchanged::Frozen => Self::Forbidden(format!("Nothing was changed: {unchanged}.")),
            _ => Self::BadRequest(format!("Nothing was changed: {unchanged}.")),
        }
    }
}
