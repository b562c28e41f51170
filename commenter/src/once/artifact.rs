//! Reads one job's artifact, which a pull request's author may have made up.

use std::{
    io::{Cursor, Read},
    time::Duration,
};

use runprint_github::{Artifact, WorkflowJob};
use runprint_model::{
    artifact::PROFILE_FILE,
    json,
    v1::{Profile, Run},
};

const MAX_ZIP_BYTES: u64 = 16 << 20;
const MAX_PROFILE_BYTES: u64 = 32 << 20;
/// Between two of GitHub's own clocks.
const SLACK: Duration = Duration::from_secs(10);
pub const EXPIRED: &str = "it has expired";

/// What can be told before a download.
pub fn check(artifact: &Artifact, job: &WorkflowJob) -> Result<(), &'static str> {
    let times = job
        .started_at
        .zip(job.completed_at)
        .zip(artifact.created_at);
    if artifact.expired {
        Err(EXPIRED)
    } else if artifact.size_in_bytes > MAX_ZIP_BYTES {
        Err("it is larger than 16 MiB")
    } else if !times.is_some_and(|((start, end), at)| (start - SLACK..=end + SLACK).contains(&at)) {
        Err("it was not made while the job ran")
    } else {
        Ok(())
    }
}

/// `job` is GitHub's word on the job. The profile's size is taken from `room`.
pub fn read(zip: &[u8], job: &Run, room: &mut u64) -> Result<Profile, &'static str> {
    let mut archive = zip::ZipArchive::new(Cursor::new(zip)).map_err(|_| "it is no zip file")?;
    let file = archive
        .by_name(PROFILE_FILE)
        .map_err(|_| "it holds no profile")?;
    let mut bytes = Vec::new();
    let size = file
        .take(MAX_PROFILE_BYTES.min(*room) + 1)
        .read_to_end(&mut bytes);
    let size = size.map_err(|_| "it is damaged")? as u64;
    if size > MAX_PROFILE_BYTES {
        return Err("its profile is larger than 32 MiB");
    }
    *room = room
        .checked_sub(size)
        .ok_or("the profiles are too large together")?;
    let profiles = json::read(&bytes)
        .ok()
        .and_then(|it| <[_; 1]>::try_from(it).ok());
    let [profile] = profiles.ok_or("its profile cannot be read")?;
    let ids = |it: &Run| {
        (
            it.repository_id,
            it.run_id,
            it.run_attempt,
            it.github_job_id,
            it.runner_name.clone(),
        )
    };
    let claimed = profile.run.as_ref().filter(|it| ids(it) == ids(job));
    let run = Some(Run {
        server_url: job.server_url.clone(),
        repository: job.repository.clone(),
        ..claimed.ok_or("its profile is of another job")?.clone()
    });
    Ok(Profile { run, ..profile })
}
