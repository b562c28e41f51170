//! Validates a document against its pull request, and stores it whole or not at all.

use std::{collections::HashMap, sync::Arc};

use runprint_model::{
    time::from_instant,
    v1::{
        ApplyWalkthroughRequest,
        apply_walkthrough_request::{Document, Part},
    },
};
use runprint_store::github::walkthroughs::{Unchanged, Upload};
use runprint_walkthrough::{
    CodeDiff, HeadChains, Problem, Revision, Walkthrough, admit, attachment, limits,
    model::{Attachment, Citation, Person},
};
use tonic::{Status, Streaming};

use super::{
    load,
    revision::{Caller, Pull},
};
use crate::{
    web::{Failure, Permission},
    work::off_thread,
};

/// A valid walkthrough that has yet to be stored.
pub struct Checked {
    pub walkthrough: Walkthrough,
    uploads: Vec<Upload>,
}

type Uploads = HashMap<String, Result<Upload, String>>;

/// Comes before any attachment is read.
pub async fn authorize(caller: &Caller, pull: &Pull<'_>) -> Result<(), Status> {
    let is_author = pull
        .details
        .user
        .as_ref()
        .is_some_and(|it| it.id == caller.person.id);
    if !is_author && caller.visitor.permission(&pull.repo).await? < Permission::Write {
        return Err(Status::permission_denied(format!(
            "{} is not the pull request's author, and has no write access to {}",
            caller.person.login, pull.repo.name
        )));
    }
    refuse_if_merged(pull)
}

fn refuse_if_merged(pull: &Pull) -> Result<(), Status> {
    match pull.details.pull.merged_at {
        Some(_) => Err(Status::failed_precondition(Unchanged::Frozen.to_string())),
        None => Ok(()),
    }
}

pub async fn check(
    caller: &Caller,
    pull: &mut Pull<'_>,
    document: Document,
    rest: &mut Streaming<ApplyWalkthroughRequest>,
) -> Result<Result<Checked, Vec<Problem>>, Status> {
    let uploads = receive(rest).await?;
    let (files, unlisted_files) = pull.files().await?;
    refuse_if_merged(pull)?;
    let input = Arc::new((document.yaml, files));
    let (shared, name) = (Arc::clone(&input), pull.repo.name.to_string());
    let wanted = off_thread(&name, move || {
        runprint_walkthrough::wanted(&shared.0, &CodeDiff::new(&shared.1))
    });
    let sources = pull.sources(wanted.await?.files).await?;

    let (visitor, view, head) = (
        caller.visitor.clone(),
        pull.repo.view,
        pull.head().to_string(),
    );
    let stored = stored_attachments(caller, pull).await?;
    let mut record = HeadChains::default();
    if !visitor.masks(view).is_empty() {
        record = load::record(&visitor, &pull.repo, pull.number(), &head)
            .await?
            .1;
    }
    let described = uploads.iter().map(|(path, upload)| {
        let upload = upload.as_ref().map(|it| it.attachment.clone());
        (path.clone(), upload.map_err(String::clone))
    });
    let described = described.collect();
    let read = off_thread(&name, move || {
        let (yaml, files) = &*input;
        let admit = |citation: &mut Citation| admit(visitor.masks(view), &record, citation);
        let (head, diff, admit) = (&*head, &CodeDiff::new(files), &admit);
        let revision = Revision {
            head,
            diff,
            sources,
            uploads: described,
            stored,
            admit,
        };
        let walkthrough = runprint_walkthrough::read(yaml, &revision)?;
        Ok(Walkthrough {
            files: files.clone(),
            ..walkthrough
        })
    });
    let author = pull.details.user.as_ref();
    Ok(read.await?.map(|walkthrough| Checked {
        walkthrough: Walkthrough {
            title: pull.details.title.clone(),
            base_ref: pull.details.pull.base.name.clone(),
            pull_request_author: author.map(|it| Person {
                id: it.id,
                login: it.login.clone(),
            }),
            applied_by: Some(caller.person.clone()),
            applied_at: Some(from_instant(jiff::Timestamp::now())),
            pull_request_updated_at: Some(from_instant(pull.details.pull.updated_at)),
            unlisted_files,
            ..walkthrough
        },
        uploads: uploads.into_values().flatten().collect(),
    }))
}

impl Checked {
    pub async fn store(self, caller: &Caller, pull: &Pull<'_>) -> Result<(), Status> {
        let store = caller.visitor.site().store();
        let put = store.put_walkthrough(
            &pull.repo.id,
            pull.number(),
            &self.walkthrough,
            self.uploads,
        );
        put.await.map_err(|unchanged| match unchanged {
            Unchanged::Store(error) => Failure::from(error).into(),
            other => Status::failed_precondition(other.to_string()),
        })
    }
}

async fn stored_attachments(caller: &Caller, pull: &Pull<'_>) -> Result<Vec<Attachment>, Failure> {
    let store = caller.visitor.site().store();
    Ok(
        match store.explained_pull(&pull.repo.id, pull.number()).await? {
            Some(explained) => store.attachments(&explained).await?,
            None => Vec::new(),
        },
    )
}

async fn receive(parts: &mut Streaming<ApplyWalkthroughRequest>) -> Result<Uploads, Status> {
    let (mut uploads, mut room) = (Uploads::new(), limits::ATTACHMENTS_BYTES);
    for _ in 0..=limits::ATTACHMENTS {
        let upload = match parts.message().await?.map(|message| message.part) {
            None => return Ok(uploads),
            Some(Some(Part::Upload(upload))) if upload.path.len() <= limits::TEXT_CHARS * 4 => {
                upload
            }
            Some(_) => {
                return Err(Status::invalid_argument(
                    "only uploads may follow the document",
                ));
            }
        };
        let described = match room.checked_sub(upload.content.len()) {
            _ if !upload.error.is_empty() => Err(format!("{:.300}", upload.error)),
            Some(left) => {
                attachment::describe(&upload.path, &upload.content).inspect(|_| room = left)
            }
            None => Err(format!(
                "the attachments come to more than {} MiB",
                limits::ATTACHMENTS_BYTES >> 20
            )),
        };
        let content = upload.content;
        uploads.insert(
            upload.path,
            described.map(|attachment| Upload {
                attachment,
                content,
            }),
        );
    }
    Err(Status::invalid_argument(format!(
        "there are more than {} uploads",
        limits::ATTACHMENTS
    )))
}
