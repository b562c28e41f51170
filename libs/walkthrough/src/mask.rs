//! What the public sees of a walkthrough. The diff and the code are public on GitHub already.
//!
//! A masked host in a chain has its usual stand-in. One in anybody's prose has no stand-in of
//! its own, or a stranger could write down a guess and compare.

use std::collections::HashMap;

use runprint_model::destination::Destination;
use runprint_policy::Finding;
use runprint_render::{Mask, Masks, mask_all};

use crate::{
    Walkthrough,
    chains::{Extent, HeadChains},
    model::{Block, Citation, proof::Kind},
};

impl Mask for HeadChains {
    fn mask(&mut self, masks: &Masks) {
        mask_all([&mut self.recorded, &mut self.added], masks);
        self.recorded.sort_by_cached_key(Finding::object);
        if let Extent::Lacking(reasons) = &mut self.extent {
            reasons.mask(masks);
        }
    }
}

/// Whoever wrote the prose keeps it, so that they can edit it.
pub fn mask_walkthrough(masks: &Masks, walkthrough: &mut Walkthrough, viewer: Option<u64>) {
    let is_own = viewer.is_some() && viewer == walkthrough.applied_by.as_ref().map(|it| it.id);
    let of_prose = if is_own { Masks::NONE } else { masks };
    prose(of_prose, &mut walkthrough.summary);
    prose(of_prose, &mut walkthrough.synthesis);
    let mut blocks: Vec<&mut Block> = walkthrough.blocks.iter_mut().collect();
    let mut renamed = HashMap::new();
    while let Some(block) = blocks.pop() {
        // An id is often made from the claim.
        if prose(of_prose, &mut block.claim) {
            let new = format!("masked-claim-{}", renamed.len() + 1);
            renamed.insert(std::mem::replace(&mut block.id, new.clone()), new);
        }
        for text in block.unproven.iter_mut().chain([&mut block.detail]) {
            prose(of_prose, text);
        }
        for proof in &mut block.proofs {
            prose(of_prose, &mut proof.caption);
            match &mut proof.kind {
                Some(Kind::Runtime(citation)) => {
                    let stand_in = masks.stand_in(&Destination::from_shown(&citation.destination));
                    citation.destination = stand_in.unwrap_or(citation.destination.clone());
                    citation.job.mask(masks);
                    for text in citation.chain.iter_mut().chain([&mut citation.package]) {
                        prose(of_prose, text);
                    }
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
    for id in &mut walkthrough.critical_path {
        if let Some(new) = renamed.get(id) {
            id.clone_from(new);
        }
    }
}

/// True if it had a masked host.
fn prose(masks: &Masks, text: &mut String) -> bool {
    let masked = masks.prose(text);
    std::mem::replace(text, masked) != *text
}

/// For an author who sees only stand-ins: turns those back into what they stand for, and
/// refuses a masked name, whose standing would confirm a guess.
pub fn admit(masks: &Masks, record: &HeadChains, citation: &mut Citation) -> Result<(), String> {
    let chains = || record.added.iter().chain(&record.recorded);
    let refusal = || "this names a masked host; cite it as the scaffold does".to_owned();
    if masks.hides(&Destination::from_shown(&citation.destination)) {
        let mut names = chains().filter_map(|chain| chain.destination.as_ref());
        let name = names.find(|name| masks.stand_in(name).as_ref() == Some(&citation.destination));
        citation.destination = name.ok_or_else(refusal)?.to_string();
    }
    if masks.text(&citation.job) != citation.job {
        let mut jobs = chains().map(|chain| chain.job.to_string());
        let job = jobs.find(|job| masks.text(job) == citation.job);
        citation.job = job.ok_or_else(refusal)?;
    }
    Ok(())
}
