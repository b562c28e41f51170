//! The names above and of a process. Many contacts share them, so what follows from them is
//! worked out once.

use std::{borrow::Cow, ops::Deref, rc::Rc};

use crate::names;

/// Recorded names, root first. Never empty.
pub struct Ancestry<'a> {
    recorded: Vec<&'a str>,
    path_start: usize,
    /// The path's display names.
    pub shown_path: Rc<[&'a str]>,
    /// The path without what differs from run to run.
    pub path_key: Rc<[Cow<'a, str>]>,
}

impl<'a> Ancestry<'a> {
    pub fn new(recorded: &'a [String]) -> Self {
        let mut recorded: Vec<_> = recorded.iter().map(String::as_str).collect();
        if recorded.is_empty() {
            recorded.push(names::UNKNOWN_PROCESS);
        }
        let path_start = names::job_root(&recorded).unwrap_or(0);
        let path = || recorded[path_start..].iter().copied();
        Self {
            shown_path: path().map(names::process).collect(),
            path_key: path().map(names::process_key).collect(),
            path_start,
            recorded,
        }
    }

    /// From the job's root down; all of it for a process outside the job.
    pub fn path(&self) -> &[&'a str] {
        &self.recorded[self.path_start..]
    }
}

impl<'a> Deref for Ancestry<'a> {
    type Target = [&'a str];

    fn deref(&self) -> &Self::Target {
        &self.recorded
    }
}
