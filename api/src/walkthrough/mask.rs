//! What the public sees of a walkthrough. The diff and the code are public on GitHub already.
//!
//! A masked host in a chain has its usual stand-in. One in anybody's prose has no stand-in of
//! its own, or a stranger could write down a guess and compare.

use runprint_review::{Masks, gate::Finding};
use runprint_store::github::walkthroughs::Thread;
use runprint_walkthrough::{
    Extent, Record, Walkthrough, job_label,
    model::{Block, Citation, proof::Kind},
};

const MASKED: &str = "[masked]";

pub fn record(masks: &Masks, record: &mut Record) {
    for chain in record.recorded.iter_mut().chain(&mut record.added) {
        finding(masks, chain);
    }
    if let Extent::Lacking(reasons) = &mut record.extent {
        for reason in reasons {
            *reason = masks.text(reason);
        }
    }
}

fn finding(masks: &Masks, chain: &mut Finding) {
    chain.destination = masks.destination(&chain.destination);
    for text in [&mut chain.workflow, &mut chain.job]
        .into_iter()
        .chain(&mut chain.step)
    {
        *text = masks.text(text);
    }
}

/// Whoever wrote the prose keeps it, so that they can edit it.
pub fn walkthrough(masks: &Masks, walkthrough: &mut Walkthrough, viewer: Option<u64>) {
    let is_own = viewer.is_some() && viewer == walkthrough.applied_by.as_ref().map(|it| it.id);
    let unmasked = Masks::default();
    let of_prose = if is_own { &unmasked } else { masks };
    prose(of_prose, &mut walkthrough.summary);
    prose(of_prose, &mut walkthrough.synthesis);
    let mut blocks: Vec<&mut Block> = walkthrough.blocks.iter_mut().collect();
    let mut renamed = 0;
    while let Some(block) = blocks.pop() {
        // An id is often made from the claim.
        if prose(of_prose, &mut block.claim) {
            renamed += 1;
            let id = std::mem::replace(&mut block.id, format!("masked-claim-{renamed}"));
            for critical in walkthrough.critical_path.iter_mut().filter(|it| **it == id) {
                critical.clone_from(&block.id);
            }
        }
        for text in block.unproven.iter_mut().chain([&mut block.detail]) {
            prose(of_prose, text);
        }
        for proof in &mut block.proofs {
            prose(of_prose, &mut proof.caption);
            match &mut proof.kind {
                Some(Kind::Runtime(citation)) => {
                    citation.destination = masks.destination(&citation.destination);
                    citation.job = masks.text(&citation.job);
                }
                Some(Kind::Link(link)) if prose(of_prose, &mut link.clone()) => {
                    proof.kind = Some(Kind::Note("A link to a masked host.".to_owned()));
                }
                Some(Kind::Command(text) | Kind::Note(text)) => drop(prose(of_prose, text)),
                Some(Kind::Attachment(attachment)) => drop(prose(of_prose, &mut attachment.name)),
                _ => {}
            }
        }
        blocks.extend(&mut block.children);
    }
}

pub fn threads(masks: &Masks, threads: &mut [Thread], viewer: Option<u64>) {
    for thread in threads {
        prose(masks, &mut thread.anchor.claim);
        for comment in thread
            .comments
            .iter_mut()
            .filter(|it| Some(it.author.id) != viewer)
        {
            prose(masks, &mut comment.body);
        }
    }
}

/// True if it had a masked host.
fn prose(masks: &Masks, text: &mut String) -> bool {
    if masks.is_empty() {
        return false;
    }
    let mut masked = text.replace("[.]", ".");
    // Names and IPv4 addresses, and then IPv6 addresses.
    for inner in [".-_", ":"] {
        let is_inner = |it: char| it.is_alphanumeric() || inner.contains(it);
        let pieces = masked.split_inclusive(|it| !is_inner(it));
        let pieces = pieces.map(|piece| {
            let word = piece.trim_matches(|it: char| !it.is_alphanumeric());
            if !word.is_empty() && masks.hides(word) {
                return piece.replacen(word, MASKED, 1);
            }
            piece.to_owned()
        });
        masked = pieces.collect();
    }
    let was_masked = masked != text.replace("[.]", ".");
    if was_masked {
        *text = masked;
    }
    was_masked
}

/// For an author who sees only stand-ins: turns those back into what they stand for, and
/// refuses a masked name, whose standing would confirm a guess.
pub fn admit(masks: &Masks, record: &Record, citation: &mut Citation) -> Result<(), String> {
    let chains = || record.added.iter().chain(&record.recorded);
    let refusal = || "this names a masked host; cite it as the scaffold does".to_owned();
    if masks.hides(&citation.destination) {
        let mut names = chains().map(|chain| &chain.destination);
        let name = names.find(|name| masks.destination(name) == citation.destination);
        citation.destination.clone_from(name.ok_or_else(refusal)?);
    }
    if masks.text(&citation.job) != citation.job {
        let job = chains()
            .map(job_label)
            .find(|job| masks.text(job) == citation.job);
        citation.job = job.ok_or_else(refusal)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_masked_host_goes_however_prose_has_it() {
        let masks = Masks::new(&["corp.test", "2001:db8::/32", "198.51.100.0/24"]).unwrap();
        for (written, shown) in [
            (
                "See `db.corp.test`, _DB.Corp.Test_.",
                "See `[masked]`, _[masked]_.",
            ),
            ("https://db[.]corp[.]test:8443/a", "https://[masked]:8443/a"),
            (
                "[2001:db8::7]:80 or 198.51.100.7:80",
                "[[masked]]:80 or [masked]:80",
            ),
            ("notcorp[.]test stays", "notcorp[.]test stays"),
        ] {
            let mut text = written.to_owned();
            assert_eq!(
                (prose(&masks, &mut text), &*text),
                (written != shown, shown)
            );
        }
    }
}
