//! What a block covers: `path`, `path#2`, `path#1-3` or `path#1,4`.

use std::collections::BTreeSet;

use runprint_model::text::counted;

use super::{Reader, fields::Field, quoted};
use crate::{limits, model::Cover};

impl Reader<'_> {
    pub(super) fn cover(&mut self, field: Field) -> Option<Cover> {
        let written = self.text(field)?;
        match self.resolve(&written) {
            Ok((cover, hunks)) => {
                let was_within = self.covered_hunks <= limits::COVERED_HUNKS;
                self.covered_hunks += hunks;
                if was_within && self.covered_hunks > limits::COVERED_HUNKS {
                    let limit = limits::COVERED_HUNKS;
                    self.problem(
                        field.line,
                        &format!("the blocks cover more than {limit} hunks"),
                    );
                }
                Some(cover)
            }
            Err(cause) => {
                self.problem(field.line, &cause);
                None
            }
        }
    }

    /// Also how many hunks that is.
    fn resolve(&self, written: &str) -> Result<(Cover, usize), String> {
        let diff = self.revision.diff;
        let find = |path: &str| {
            let tidy = path.trim().trim_start_matches("./").replace('\\', "/");
            diff.position(path).or_else(|| diff.position(&tidy))
        };
        // A file's own name may have a `#` in it.
        let (path, numbers) = match written.rsplit_once('#') {
            Some((path, numbers)) if find(written).is_none() => (path, Some(numbers)),
            _ => (written, None),
        };
        let file = &diff.files[find(path).ok_or_else(|| self.unknown_file(path))?];
        let (path, count) = (file.entry.path.clone(), file.hunks.len());
        let mut hunks = BTreeSet::new();
        for range in numbers.into_iter().flat_map(|numbers| numbers.split(',')) {
            let (first, last) = range.split_once(['-', '–']).unwrap_or((range, range));
            let parsed = first.trim().parse().ok().zip(last.trim().parse().ok());
            let Some((first, last)) = parsed.filter(|(first, last): &(u32, u32)| first <= last)
            else {
                let forms = "write path, path#2, path#1-3 or path#1,4";
                return Err(format!("{} names no hunk; {forms}", quoted(written)));
            };
            if first == 0 || last as usize > count {
                let (wrong, has) = (if first == 0 { 0 } else { last }, counted(count, "hunk"));
                return Err(format!(
                    "{} has no hunk {wrong}: it has {has}, from 1",
                    quoted(&path)
                ));
            }
            hunks.extend(first..=last);
        }
        let count = if hunks.is_empty() { count } else { hunks.len() };
        let hunks = hunks.into_iter().collect();
        Ok((Cover { path, hunks }, count))
    }

    fn unknown_file(&self, path: &str) -> String {
        let entries = || self.revision.diff.files.iter().map(|file| file.entry);
        let hint = match entries().find(|entry| entry.previous_path == path && !path.is_empty()) {
            Some(renamed) => format!("; it was renamed to {}", quoted(&renamed.path)),
            None => self.suggest(path, entries().map(|entry| entry.path.as_str())),
        };
        format!("the diff has no file {}{hint}", quoted(path))
    }
}
