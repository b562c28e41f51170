//! A walkthrough for a program, with what Runprint makes of it.

use runprint_model::time::to_instant;
use serde_json::{Value, json};

use super::{Status, proof_label};
use crate::{
    Account, HunkId, Keyword,
    chains::Extent,
    model::{Block, Excerpt, Person, Proof, proof::Kind},
    words::proof_word,
};

pub fn json(account: &Account, status: &Status) -> String {
    let walkthrough = account.walkthrough;
    let login = |person: &Option<Person>| person.as_ref().map(|it| it.login.clone());
    let threads = status.threads.iter().map(|thread| {
        let comments = thread.comments.iter();
        let comments = comments.map(|(by, body)| json!({"author": by.login, "body": body}));
        json!({
            "on": thread.place,
            "resolved": thread.is_resolved,
            "comments": comments.collect::<Value>(),
        })
    });
    let order = account
        .sections
        .iter()
        .map(|it| it.placed.block.id.as_str());
    let document = json!({
        "pull_request": status.pull_request,
        "title": walkthrough.title,
        "url": status.url,
        "head": walkthrough.head_sha,
        "newer_head": status.newer_head,
        "retargeted": status.is_retargeted,
        "revisions": status.revisions,
        "frozen": status.is_frozen,
        "applied_by": login(&walkthrough.applied_by),
        "applied_at": walkthrough.applied_at.and_then(to_instant).map(|at| at.to_string()),
        "summary": walkthrough.summary,
        "confidence": walkthrough.confidence().word(),
        "layout": walkthrough.layout().word(),
        "critical_path": walkthrough.critical_path,
        "synthesis": walkthrough.synthesis,
        "blocks": blocks(account, &walkthrough.blocks),
        "reading_order": order.collect::<Value>(),
        "record": match account.record.extent {
            Extent::Whole => "complete",
            Extent::Pending => "pending",
            Extent::Lacking(_) => "incomplete",
        },
        "unaccounted_for": {
            "hunks": hunks(account, &account.uncovered),
            "chains": account.unexplained,
            "unlisted_files": walkthrough.unlisted_files,
        },
        "threads": threads.collect::<Value>(),
    });
    format!("{document:#}\n")
}

fn hunks(account: &Account, ids: &[HunkId]) -> Value {
    ids.iter().map(|id| account.diff.name(*id)).collect()
}

fn blocks(account: &Account, all: &[Block]) -> Value {
    let block = |block: &Block| {
        json!({
            "id": block.id,
            "claim": block.claim,
            "detail": block.detail,
            "attention": block.attention().word(),
            "risk": block.risk().word(),
            "hunks": hunks(account, &account.diff.covered(&block.covers)),
            "proofs": block.proofs.iter().filter_map(|it| proof(account, it)).collect::<Value>(),
            "unproven": block.unproven,
            "children": blocks(account, &block.children),
        })
    };
    all.iter().map(block).collect()
}

fn proof(account: &Account, proof: &Proof) -> Option<Value> {
    let kind = proof.kind.as_ref()?;
    let code = |excerpt: &Option<Excerpt>| {
        json!(excerpt.as_ref().map(|it| {
            json!({"path": it.path, "first_line": it.first_line, "text": it.text, "cut": it.cut})
        }))
    };
    let (word, label) = (proof_word(kind), proof_label(kind));
    let mut object = json!({"kind": word, "target": label, "caption": proof.caption});
    match kind {
        Kind::Test(test) => object["code"] = code(&test.excerpt),
        Kind::Code(pointer) => object["code"] = code(&pointer.excerpt),
        Kind::Runtime(citation) => {
            object["standing"] = json!(account.record.standing(citation).text().replace(' ', "_"));
            object["chains"] = json!(account.record.cited(citation).collect::<Vec<_>>());
        }
        _ => {}
    }
    Some(object)
}
