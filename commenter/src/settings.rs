//! What an operator can choose.

use std::{str::FromStr, time::Duration};

use wildmatch::WildMatch;

#[derive(Debug)]
pub struct Settings {
    /// But for its aliases, which are the installation's.
    pub comment: runprint_render::Options,
    pub compare: Compare,
    pub waits: Waits,
    /// Jobs that are not waited for, by name or as `workflow / name`.
    pub ignored_jobs: Patterns,
    /// Runners that have an agent, beside those that were seen to.
    pub agent_runners: Patterns,
    /// A job that asks for one of these labels runs where there is an agent.
    pub agent_labels: Patterns,
    pub check_run: Option<CheckRun>,
    /// The gate's policy, on the base branch.
    pub policy_path: String,
    /// The walkthrough's check run is also on pull requests that have none.
    pub always_check_walkthrough: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            comment: runprint_render::Options::default(),
            compare: Compare::default(),
            waits: Waits::default(),
            ignored_jobs: Patterns::default(),
            agent_runners: Patterns::default(),
            agent_labels: Patterns::default(),
            check_run: None,
            policy_path: ".github/runprint.toml".to_owned(),
            always_check_walkthrough: false,
        }
    }
}

/// What the contract's layout compares a head with.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Compare {
    /// The pull request's earlier heads, and failing that the base branch.
    #[default]
    Previous,
    Base,
}

impl FromStr for Compare {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "previous" => Ok(Self::Previous),
            "base" => Ok(Self::Base),
            _ => Err("expected \"previous\" or \"base\""),
        }
    }
}

#[derive(Debug, Clone)]
pub struct CheckRun {
    pub name: String,
}

#[derive(Debug, Clone, Copy)]
pub struct Waits {
    /// For more runs, after a new one has appeared.
    pub settle: Duration,
    /// For the profile of a completed job, and for GitHub to show a job that an agent reports.
    pub profile: Duration,
    /// For a head's first run.
    pub no_run: Duration,
    /// For everything, after the last new run.
    pub deadline: Duration,
    /// Between looks at a pull request whose jobs are running.
    pub poll: Duration,
    /// Between looks at a repository's list of pull requests.
    pub sweep: Duration,
    /// The least time between two looks at anything.
    pub recheck: Duration,
    /// Before the first edit that leaves a comment's state as it is. Later ones wait longer.
    pub edit: Duration,
}

impl Default for Waits {
    fn default() -> Self {
        Self {
            settle: Duration::from_secs(3),
            profile: Duration::from_mins(2),
            no_run: Duration::from_secs(45),
            deadline: Duration::from_hours(6),
            poll: Duration::from_secs(30),
            sweep: Duration::from_mins(1),
            recheck: Duration::from_secs(1),
            edit: Duration::from_secs(10),
        }
    }
}

/// Names in which `*` stands for any text and `?` for one character, in any letter case.
#[derive(Debug, Default)]
pub struct Patterns(Vec<WildMatch>);

impl Patterns {
    pub fn new(patterns: &[impl AsRef<str>]) -> Self {
        let compile = |text: &_| WildMatch::new_case_insensitive(AsRef::<str>::as_ref(text));
        Self(patterns.iter().map(compile).collect())
    }

    pub(crate) fn cover(&self, name: &str) -> bool {
        self.0.iter().any(|pattern| pattern.matches(name))
    }
}
