-- A job with no pull request, once it has been compared with its recent runs.
CREATE TABLE judgements (
    profile_id TEXT PRIMARY KEY REFERENCES jobs (profile_id) ON DELETE CASCADE,
    github_host TEXT NOT NULL,
    repository_id BIGINT NOT NULL,
    repository_name TEXT COLLATE "C" NOT NULL,
    run_id BIGINT NOT NULL,
    github_job_id BIGINT NOT NULL,
    workflow BYTEA NOT NULL, -- this and the next are digests of a job's text
    job_name BYTEA NOT NULL,
    revision BIGINT NOT NULL,
    complete BIGINT NOT NULL,
    cancelled BIGINT NOT NULL,
    made_ms BIGINT NOT NULL, -- its run
    lines TEXT NOT NULL, -- the branches of branch_records that it is compared with, one a line
    baseline_runs BIGINT NOT NULL
);
CREATE INDEX judgements_by_job
    ON judgements (github_host, repository_id, workflow, job_name, github_job_id);
CREATE INDEX judgements_by_run ON judgements (github_host, repository_id, run_id);

-- A run with no pull request that the commenter has looked at.
CREATE TABLE followed_runs (
    github_host TEXT NOT NULL,
    repository_id BIGINT NOT NULL,
    run_id BIGINT NOT NULL,
    made_ms BIGINT NOT NULL,
    check_id BIGINT NOT NULL, -- 0 until it has a check run
    check_digest TEXT NOT NULL,
    PRIMARY KEY (github_host, repository_id, run_id)
);
ALTER TABLE repositories ADD COLUMN runs_swept_ms BIGINT NOT NULL DEFAULT 0;

-- What a merged pull request showed and its gate passed, as digests of 16 bytes in a row.
ALTER TABLE reviews ADD COLUMN vouched BYTEA;
CREATE INDEX reviews_that_vouch ON reviews (github_host, repository_id) WHERE vouched IS NOT NULL;

-- An alert is its rows here. It is open while one of them is not accepted.
CREATE TABLE alerted_jobs (
    number BIGSERIAL PRIMARY KEY,
    alert_id TEXT NOT NULL,
    github_host TEXT NOT NULL,
    repository_id BIGINT NOT NULL,
    repository_name TEXT COLLATE "C" NOT NULL,
    run_id BIGINT NOT NULL,
    github_job_id BIGINT NOT NULL,
    profile_id TEXT NOT NULL, -- '' for a job with no record; the row may outlast the profile
    line TEXT NOT NULL,
    job_key BYTEA NOT NULL,
    at_ms BIGINT NOT NULL,
    accepted BIGINT NOT NULL,
    deeds BYTEA NOT NULL, -- digests of 16 bytes in a row
    job BYTEA NOT NULL, -- runprint.v1.AlertedJob
    UNIQUE (alert_id, github_host, repository_id, github_job_id, profile_id)
);
CREATE INDEX alerted_jobs_by_time ON alerted_jobs (alert_id, at_ms);
CREATE INDEX alerted_jobs_by_run ON alerted_jobs (github_host, repository_id, run_id);
CREATE INDEX alerted_jobs_by_profile ON alerted_jobs (profile_id);
CREATE INDEX open_alerted_jobs ON alerted_jobs (github_host, repository_id, line) WHERE accepted = 0;

CREATE TABLE alert_decisions (
    number BIGSERIAL PRIMARY KEY,
    alert_id TEXT NOT NULL,
    github_host TEXT NOT NULL,
    repository_id BIGINT NOT NULL,
    repository_name TEXT COLLATE "C" NOT NULL,
    decision BYTEA NOT NULL -- runprint.v1.Decision
);
CREATE INDEX alert_decisions_by_alert ON alert_decisions (alert_id);

-- One row. Whoever changes an alert holds it, so events are numbered in the order of their commits.
CREATE TABLE alert_clock (number BIGINT NOT NULL);
INSERT INTO alert_clock (number) VALUES (0);

CREATE TABLE alert_events (
    number BIGINT PRIMARY KEY,
    profile_id TEXT NOT NULL,
    at_ms BIGINT NOT NULL,
    event BYTEA NOT NULL -- runprint.v1.AlertEvent
);

-- How far each kind of destination has been sent its events or landings, and who is sending.
CREATE TABLE deliveries (
    outlet TEXT PRIMARY KEY,
    position BIGINT NOT NULL,
    holder TEXT NOT NULL,
    free_ms BIGINT NOT NULL
);
