//! The reasons why a record may lack something, counted by kind and detail.

use std::collections::BTreeMap;

use runprint_model::v1::{Gap, GapKind};

use super::limits;

#[derive(Debug, Clone, Default)]
pub struct Gaps(BTreeMap<(i32, String), u64>);

impl Gaps {
    pub fn add(&mut self, kind: GapKind, detail: &str, count: u64) {
        self.merge(Gap {
            kind: kind.into(),
            count,
            detail: detail.to_owned(),
        });
    }

    /// For a fault that a repeated delivery would otherwise count twice. True if it is new.
    pub fn add_once(&mut self, kind: GapKind, detail: &str) -> bool {
        self.0.insert((kind.into(), detail.to_owned()), 1).is_none()
    }

    /// One more of `what` did not fit.
    pub fn limit(&mut self, what: &str) {
        self.add(GapKind::LimitReached, what, 1);
    }

    pub fn merge(&mut self, mut gap: Gap) {
        let end = gap.detail.floor_char_boundary(limits::TEXT_BYTES);
        gap.detail.truncate(end);
        let mut key = (gap.kind, gap.detail);
        if self.0.len() >= limits::GAPS && !self.0.contains_key(&key) {
            key = (GapKind::LimitReached.into(), "gaps".to_owned());
        }
        let count = self.0.entry(key).or_default();
        *count = count.saturating_add(gap.count.max(1));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn count(&self, kind: GapKind) -> u64 {
        let of_kind = self.0.iter().filter(|(key, _)| key.0 == i32::from(kind));
        of_kind.fold(0, |sum, (_, count)| sum.saturating_add(*count))
    }

    pub fn memory_bytes(&self) -> usize {
        let entry = size_of::<((i32, String), u64)>();
        self.0.keys().map(|(_, detail)| entry + detail.len()).sum()
    }

    pub fn to_vec(&self) -> Vec<Gap> {
        let gap = |((kind, detail), count): (&(i32, String), &u64)| Gap {
            kind: *kind,
            count: *count,
            detail: detail.clone(),
        };
        self.0.iter().map(gap).collect()
    }
}

impl From<Vec<Gap>> for Gaps {
    fn from(gaps: Vec<Gap>) -> Self {
        let entry = |gap: Gap| ((gap.kind, gap.detail), gap.count);
        Self(gaps.into_iter().map(entry).collect())
    }
}
