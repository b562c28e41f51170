//! What a job is compared with.

use std::sync::Arc;

use runprint_model::{
    CommitSha,
    capture::is_whole,
    v1::{Package, Profile, ProfileRef},
};

use crate::deed::Deeds;

/// Trusted profiles of one job, the newest first. With none, all that the job did is new.
#[derive(Debug, Clone, Default)]
pub struct Baseline {
    pub runs: Vec<BaselineRun>,
    /// Those runs that did something which nobody has accepted, whole. In `runs` they lack it.
    pub unaccepted: Vec<Arc<Profile>>,
}

#[derive(Debug, Clone)]
pub struct BaselineRun {
    pub commit: CommitSha,
    pub profile: Arc<Profile>,
}

impl Baseline {
    pub fn of(runs: Vec<BaselineRun>) -> Self {
        Self {
            runs,
            unaccepted: Vec::new(),
        }
    }

    /// Adds an earlier run, unless it is not whole. It vouches for all that it did and that no open
    /// alert is about.
    pub fn add(&mut self, record: &ProfileRef, mut profile: Arc<Profile>) {
        let (Ok(commit), true) = (record.commit_sha.parse(), is_whole(&profile)) else {
            return;
        };
        if let Some(trusted) = Deeds::from_bytes(&record.unaccepted).withheld_from(&profile) {
            self.unaccepted
                .push(std::mem::replace(&mut profile, trusted.into()));
        }
        self.runs.push(BaselineRun { commit, profile });
    }

    /// A record whose profile is not among `profiles` is left out.
    pub fn of_records(records: &[ProfileRef], mut profiles: Vec<Profile>) -> Self {
        let mut baseline = Self::default();
        for record in records {
            if let Some(place) = profiles.iter().position(|it| it.id == record.id) {
                baseline.add(record, profiles.swap_remove(place).into());
            }
        }
        baseline
    }

    /// The commit that the action's ref last led to.
    pub(crate) fn commit_of(&self, action: &Package) -> Option<&str> {
        let mut used = self.profiles().flat_map(|it| &it.actions);
        let same = used.find(|it| it.package.as_ref() == Some(action) && !it.commit_sha.is_empty());
        same.map(|it| &*it.commit_sha)
    }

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
        Self::of(profiles.into_iter().map(run).collect())
    }
}
