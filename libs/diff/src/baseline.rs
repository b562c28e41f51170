//! What a job is compared with.

use std::sync::Arc;

use runprint_model::{CommitSha, v1::Profile};

/// Trusted profiles of one job, the newest first. With none, all that the job did is new.
#[derive(Debug, Clone, Default)]
pub struct Baseline {
    pub runs: Vec<BaselineRun>,
}

#[derive(Debug, Clone)]
pub struct BaselineRun {
    pub commit: CommitSha,
    pub profile: Arc<Profile>,
}

impl Baseline {
    pub fn newest(&self) -> Option<&BaselineRun> {
        self.runs.first()
    }

    pub fn profiles(&self) -> impl Iterator<Item = &Profile> + Clone {
        self.runs.iter().map(|run| &*run.profile)
    }
}

/// Each at the commit that it names.
impl FromIterator<Profile> for Baseline {
    fn from_iter<I: IntoIterator<Item = Profile>>(profiles: I) -> Self {
        let run = |profile: Profile| {
            let commit = profile.run.as_ref().map(|run| run.commit_sha.parse());
            BaselineRun {
                commit: commit.and_then(Result::ok).unwrap_or_default(),
                profile: profile.into(),
            }
        };
        let runs = profiles.into_iter().map(run).collect();
        Self { runs }
    }
}
