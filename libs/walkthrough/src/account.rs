//! A walkthrough laid against its diff and its head's record.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    hash::Hash,
};

use runprint_policy::{Evidence, Explanation, Finding};

use crate::{
    CodeDiff, HeadChains, HunkId, Key, Placed, Reviewed, Seen, Walkthrough,
    chains::chain_key,
    cites,
    model::{Anchor, Block, Citation, Mark, proof::Kind},
    reading_order,
    words::{proof_label, proof_word},
};

/// How many of a block's hunks a thread remembers, to find the block's successor by.
const ANCHOR_KEYS: usize = 50;

pub struct Account<'a> {
    pub walkthrough: &'a Walkthrough,
    pub record: &'a HeadChains,
    pub diff: CodeDiff<'a>,
    /// In the layout's order.
    pub sections: Vec<Section<'a>>,
    /// The hunks that no block covers.
    pub uncovered: Vec<HunkId>,
    /// The added chains that no block explains.
    pub unexplained: Vec<&'a Finding>,
    /// Positions in `sections`.
    by_id: HashMap<&'a str, usize>,
}

/// A block with what it accounts for itself, without its children.
pub struct Section<'a> {
    pub placed: Placed<'a>,
    pub hunks: Vec<HunkId>,
    /// The added chains that its runtime proofs cite.
    pub chains: Vec<(&'a Finding, Key)>,
    /// What a mark on it records.
    pub keys: Vec<Key>,
    pub is_critical: bool,
}

/// Whether its diff was taken against this branch. With another base, the same head brings
/// other commits.
pub fn has_base(walkthrough: &Walkthrough, base_ref: &str) -> bool {
    walkthrough.base_ref.is_empty() || walkthrough.base_ref == base_ref
}

/// Adds to each finding what the head's walkthrough explains and reviewers have marked. Without
/// this step nothing is explained or reviewed, so leaving it out can only hold.
pub fn explain(
    evidence: &mut Evidence,
    base_ref: &str,
    walkthrough: Option<&Walkthrough>,
    marks: &[Mark],
) {
    let is_current =
        |it: &&Walkthrough| it.head_sha == evidence.head.as_str() && has_base(it, base_ref);
    let chains = HeadChains::added_in(evidence.clone());
    let Some(walkthrough) = walkthrough.filter(is_current) else {
        if !chains.added.is_empty() {
            let note = "this commit has no walkthrough: `runprint pr explain` starts one";
            evidence.notes.push(note.to_owned());
        }
        return;
    };
    let account = Account::new(walkthrough, &chains);
    let explainer = account.explainer(marks);
    for finding in evidence.findings.iter_mut().filter(|it| it.holds()) {
        finding.explanation = explainer(finding);
    }
}

impl<'a> Account<'a> {
    pub fn new(walkthrough: &'a Walkthrough, record: &'a HeadChains) -> Self {
        let diff = CodeDiff::new(&walkthrough.files);
        let placed = reading_order(walkthrough).into_iter();
        let added = positions(record.added.iter().map(|chain| [chain.object()]));
        let critical: HashSet<_> = walkthrough.critical_path.iter().collect();
        let section = |placed: Placed<'a>| {
            let named =
                citations(placed.block).filter_map(|it| Some((it, added.get(&it.destination)?)));
            let cited =
                named.flat_map(|(it, all)| all.iter().filter(|at| cites(it, &record.added[**at])));
            let cited: BTreeSet<_> = cited.collect();
            let cited = cited.into_iter().map(|at| &record.added[*at]).collect();
            Section {
                is_critical: critical.contains(&placed.block.id),
                ..Section::new(placed, &diff, cited)
            }
        };
        let sections: Vec<_> = placed.map(section).collect();
        let covered: HashSet<_> = sections.iter().flat_map(|it| &it.hunks).collect();
        let explained = sections.iter().flat_map(|section| &section.chains);
        let explained: BTreeSet<_> = explained.map(|(chain, _)| *chain).collect();
        let added = record.added.iter();
        Self {
            uncovered: diff.ids().filter(|id| !covered.contains(id)).collect(),
            unexplained: added.filter(|chain| !explained.contains(chain)).collect(),
            by_id: sections
                .iter()
                .map(|it| it.placed.block.id.as_str())
                .zip(0..)
                .collect(),
            walkthrough,
            record,
            diff,
            sections,
        }
    }

    pub fn section(&self, id: &str) -> Option<&Section<'a>> {
        Some(&self.sections[*self.by_id.get(id)?])
    }

    /// What a mark on a whole file records: the same keys as a block's, but never a chain's.
    pub fn file_keys(&self, file: usize) -> Vec<Key> {
        let hunks = self.diff.files[file].hunks.iter();
        hunks.map(|hunk| hunk.key.clone()).collect()
    }

    /// Whose marks never count as a review.
    pub fn is_author(&self, person: u64) -> bool {
        let walkthrough = self.walkthrough;
        let authors = [&walkthrough.pull_request_author, &walkthrough.applied_by];
        authors.into_iter().flatten().any(|it| it.id == person)
    }

    /// By block id, the logins of those who have read all of a block that explains a chain.
    pub fn approvals(&self, marks: &[Mark]) -> BTreeMap<&'a str, Vec<String>> {
        let mut reviewers: BTreeMap<u64, (&str, Vec<Key>)> = BTreeMap::new();
        for mark in marks.iter().filter(|it| !self.is_author(it.reviewer_id)) {
            let (login, keys) = reviewers.entry(mark.reviewer_id).or_default();
            *login = &mark.reviewer;
            keys.push(mark.content_key.clone().into());
        }
        let mut approvals: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (login, keys) in reviewers.into_values() {
            let seen = Seen::from_iter(keys);
            for section in self.sections.iter().filter(|it| !it.chains.is_empty()) {
                if seen.state(&section.keys) == Reviewed::Fully {
                    let id = section.placed.block.id.as_str();
                    approvals.entry(id).or_default().push(login.to_owned());
                }
            }
        }
        approvals
    }

    fn explainer(&self, marks: &[Mark]) -> impl Fn(&Finding) -> Option<Explanation> {
        let approvals = self.approvals(marks);
        let named = |it: &Section| {
            citations(it.placed.block)
                .map(|it| it.destination.clone())
                .collect::<BTreeSet<_>>()
        };
        let naming = positions(self.sections.iter().map(named));
        move |finding| {
            let explains = |it: &&Placed| citations(it.block).any(|it| cites(it, finding));
            let placed = naming.get(&finding.object()).into_iter().flatten();
            let placed = placed.map(|at| &self.sections[*at].placed);
            let placed: Vec<_> = placed.filter(explains).collect();
            // By number: an id is the author's text, and a verdict may be public.
            let blocks: Vec<_> = placed.iter().map(|it| it.number()).collect();
            let reviewers = placed.iter().filter_map(|it| approvals.get(&*it.block.id));
            let reviewers: BTreeSet<_> = reviewers.flatten().cloned().collect();
            let reviewed_by = reviewers.into_iter().collect();
            (!blocks.is_empty()).then_some(Explanation {
                blocks,
                reviewed_by,
            })
        }
    }

    /// What a thread keeps of a block, or with none, of the unaccounted-for section.
    pub fn anchor(&self, section: Option<&Section>) -> Anchor {
        let block = section.map(|section| section.placed.block);
        let hunks = section.into_iter().flat_map(|section| &section.hunks);
        let keys = hunks.map(|id| self.diff.hunk(*id).key.to_string());
        Anchor {
            head_sha: self.walkthrough.head_sha.clone(),
            block_id: block.map(|block| block.id.clone()).unwrap_or_default(),
            claim: block.map(|block| block.claim.clone()).unwrap_or_default(),
            hunk_keys: keys.take(ANCHOR_KEYS).collect(),
        }
    }

    /// Blocks have no identity across revisions, so a thread goes to the one with the same
    /// claim or id, or else with most of the same code.
    pub fn successors<'s>(&'s self) -> impl Fn(&Anchor) -> Option<&'s Section<'a>> {
        let claims = positions(
            self.sections
                .iter()
                .map(|it| [it.placed.block.claim.as_str()]),
        );
        let hunks = |it: &Section| {
            it.hunks
                .iter()
                .map(|id| self.diff.hunk(*id).key.as_str())
                .collect::<Vec<_>>()
        };
        let covering = positions(self.sections.iter().map(hunks));
        move |anchor| {
            let mut shared = HashMap::<usize, usize>::new();
            for at in anchor
                .hunk_keys
                .iter()
                .filter_map(|key| covering.get(&**key))
                .flatten()
            {
                *shared.entry(*at).or_default() += 1;
            }
            let same_claim = claims.get(&*anchor.claim).and_then(|all| all.first());
            let candidates = shared
                .keys()
                .chain(same_claim)
                .chain(self.by_id.get(&*anchor.block_id));
            let likeness = |at: &&usize| {
                let Block { claim, id, .. } = self.sections[**at].placed.block;
                (
                    *claim == anchor.claim,
                    *id == anchor.block_id,
                    shared.get(at),
                    Reverse(**at),
                )
            };
            Some(&self.sections[*candidates.max_by_key(likeness)?])
        }
    }
}

/// For each key, which of the items have it, in order.
fn positions<K: Hash + Eq>(
    items: impl Iterator<Item = impl IntoIterator<Item = K>>,
) -> HashMap<K, Vec<usize>> {
    let mut positions = HashMap::<_, Vec<_>>::new();
    for (position, keys) in items.enumerate() {
        for key in keys {
            positions.entry(key).or_default().push(position);
        }
    }
    positions
}

impl<'a> Section<'a> {
    fn new(placed: Placed<'a>, diff: &CodeDiff, cited: Vec<&'a Finding>) -> Self {
        let block = placed.block;
        let hunks = diff.covered(&block.covers);
        let mut keys: Vec<_> = hunks.iter().map(|id| diff.hunk(*id).key.clone()).collect();
        // What a block says rests on its children's code too.
        let code = (keys.is_empty() || !cited.is_empty()).then(|| code_below(block, diff));
        let mut chains = Vec::new();
        if let Some(code) = code {
            chains.extend(cited.into_iter().map(|it| (it, chain_key(it, &code))));
            keys.extend(chains.iter().map(|(_, key)| key.clone()));
            if hunks.is_empty() {
                keys.push(Key::of([
                    "claim",
                    &block.claim,
                    &block.detail,
                    code.as_str(),
                ]));
            }
        }
        Self {
            placed,
            hunks,
            chains,
            keys,
            is_critical: false,
        }
    }

    /// Of all that the block says. A mark records it too, so that a change to the words shows,
    /// though it takes back no review of the code.
    pub fn words_key(&self) -> Key {
        let block = self.placed.block;
        let proofs = block.proofs.iter().flat_map(|proof| {
            let kind = proof
                .kind
                .iter()
                .flat_map(|it| [proof_word(it).to_owned(), proof_label(it)]);
            kind.chain([proof.caption.clone()])
        });
        let proofs: Vec<_> = proofs.collect();
        let rated = format!(
            "{} {} {}",
            block.attention,
            block.risk,
            block.unproven.len()
        );
        let texts = block.unproven.iter().chain(&proofs).map(String::as_str);
        Key::of(
            ["words", &block.claim, &block.detail, &rated]
                .into_iter()
                .chain(texts),
        )
    }
}

fn code_below(block: &Block, diff: &CodeDiff) -> Key {
    let (mut keys, mut blocks) = (BTreeSet::new(), vec![block]);
    while let Some(block) = blocks.pop() {
        let hunks = diff.covered(&block.covers).into_iter();
        keys.extend(hunks.map(|id| &diff.hunk(id).key));
        blocks.extend(&block.children);
    }
    Key::of_all(keys)
}

pub(crate) fn citations(block: &Block) -> impl Iterator<Item = &Citation> {
    block.proofs.iter().filter_map(|proof| match &proof.kind {
        Some(Kind::Runtime(citation)) => Some(citation),
        _ => None,
    })
}
