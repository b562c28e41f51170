-- A digest of the record before `next_offset`. A log that does not hold that record there
-- was restored or made anew, and the offset means nothing in it. Zero means unknown.
ALTER TABLE log_partitions ADD COLUMN last_digest BIGINT NOT NULL DEFAULT 0;

-- Branches that a pull request was ever compared with. Their newest records never expire.
CREATE TABLE base_branches (
    github_host TEXT NOT NULL,
    repository_id BIGINT NOT NULL,
    branch TEXT NOT NULL,
    PRIMARY KEY (github_host, repository_id, branch)
);

-- One row, once a job has expired. No job that was first seen from this time on has.
CREATE TABLE retention (
    id BIGINT PRIMARY KEY,
    kept_since_ms BIGINT NOT NULL
);

CREATE INDEX jobs_by_age ON jobs (first_seen_ms, profile_id);
CREATE INDEX reviews_by_age ON reviews (updated_ms);
CREATE INDEX sealed_checkpoints ON checkpoints (updated_ms) WHERE sealed = 1;
CREATE INDEX confirmations_by_key ON confirmations (github_host, repository_id, job_key);
