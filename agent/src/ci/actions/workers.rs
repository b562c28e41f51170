//! Which Workers are jobs, and from where on their records speak.

use std::path::PathBuf;

use runprint_model::v1::GapKind;

use super::{
    log::{Entry, LogReader},
    runner,
};
use crate::{procfs::Proc, tracker::DeclaredStart};

/// The log has no entry for it.
const FIRST_STEP: &str = "Set up job";
const MAX_EARLIER_STEPS: usize = 20;

pub enum Workers {
    /// Those below these directories or, with none, all.
    Below(Vec<PathBuf>),
    /// The one that is running Runprint's action now.
    Calling(Caller),
}

pub struct Caller {
    pub worker_pid: u32,
    /// The `owner/name` that the action comes from. Empty for a local one.
    pub action: String,
    /// A hosted runner may have no file that says it.
    pub runner_name: String,
}

impl Workers {
    /// A Worker that is gone cannot be checked, and is given the benefit of the doubt.
    pub(super) fn has(&self, pid: u32) -> bool {
        let roots = match self {
            Self::Below(roots) => roots,
            Self::Calling(caller) => return caller.worker_pid == pid,
        };
        let is_below = |path: PathBuf| roots.iter().any(|root| path.starts_with(root));
        let has = roots.is_empty() || Proc(pid).executable().is_none_or(is_below);
        if !has {
            tracing::warn!(
                pid,
                "ignoring a Runner.Worker that is below no --runner-root"
            );
        }
        has
    }

    pub(super) fn caller(&self) -> Option<&Caller> {
        match self {
            Self::Below(_) => None,
            Self::Calling(caller) => Some(caller),
        }
    }
}

impl Caller {
    /// `None` if the Worker's log does not show the job and the action's own step.
    pub(super) fn start(&self) -> Option<DeclaredStart> {
        let log = Proc(self.worker_pid).read_open_file(runner::LOG_PREFIX)?;
        let (mut steps, mut first_action) = (Vec::new(), None);
        for entry in LogReader::read_file(&zeroize::Zeroizing::new(log)) {
            match entry {
                Entry::JobMessage(message) => first_action = first_action.or(message.first_action),
                Entry::Step(name) => steps.push(name),
                _ => {}
            }
        }
        steps.pop()?;
        let mut gaps = Vec::new();
        if !steps.iter().all(|it| is_set_up(it)) {
            gaps.push((
                GapKind::StartedLate,
                "a step of the workflow ran before Runprint's action",
            ));
        }
        // Post steps run in reverse order.
        if !first_action?.eq_ignore_ascii_case(&self.action) {
            let cure =
                "another action's post step may follow it; make Runprint's the job's first step";
            gaps.push((GapKind::EndNotSeen, cure));
        }
        let all = [FIRST_STEP.to_owned()].into_iter().chain(steps);
        let earlier_steps = all.take(MAX_EARLIER_STEPS).map(|it| format!("{it:.200}"));
        Some(DeclaredStart {
            earlier_steps: earlier_steps.collect(),
            gaps,
        })
    }
}

/// The runner's own work, which comes before any action's `pre`.
fn is_set_up(step: &str) -> bool {
    let of_image = |verb| step.strip_prefix(verb).is_some_and(|it| !it.contains(' '));
    ["Set up runner", "Initialize containers"].contains(&step)
        || of_image("Pull ")
        || of_image("Build ")
}
