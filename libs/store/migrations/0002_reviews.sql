-- Repositories in which GitHub has confirmed a recorded job.
CREATE TABLE repositories (
    github_host TEXT NOT NULL,
    repository_id BIGINT NOT NULL,
    name TEXT NOT NULL,
    first_run_ms BIGINT NOT NULL,
    last_recorded_ms BIGINT NOT NULL,
    swept_ms BIGINT NOT NULL, -- the latest update of a pull request that a sweep has seen
    PRIMARY KEY (github_host, repository_id)
);

-- GitHub's word on a job. It holds only while `claimed` equals jobs.run. A job with no row
-- is unconfirmed.
CREATE TABLE confirmations (
    profile_id TEXT PRIMARY KEY REFERENCES jobs (profile_id) ON DELETE CASCADE,
    claimed BYTEA NOT NULL,
    standing BIGINT NOT NULL, -- runprint.v1.Standing
    github_host TEXT NOT NULL,
    repository_id BIGINT NOT NULL,
    head_sha TEXT NOT NULL,
    pull_request BIGINT NOT NULL,
    job_key BYTEA NOT NULL, -- this and the next two are digests of a job's text
    runner BYTEA NOT NULL,
    pool BYTEA NOT NULL,
    comparable BIGINT NOT NULL, -- a baseline, if its capture is complete
    checked_ms BIGINT NOT NULL,
    confirmation BYTEA NOT NULL -- runprint.v1.Confirmation
);
CREATE INDEX confirmations_by_head ON confirmations (github_host, repository_id, head_sha);
CREATE INDEX confirmations_by_pull ON confirmations (github_host, repository_id, pull_request);
CREATE INDEX confirmations_by_runner ON confirmations (github_host, runner, checked_ms);
CREATE INDEX confirmations_by_pool ON confirmations (github_host, repository_id, pool, checked_ms);

-- When a job's commit became a branch's tip, by a push or a merge.
CREATE TABLE branch_records (
    profile_id TEXT NOT NULL REFERENCES jobs (profile_id) ON DELETE CASCADE,
    github_host TEXT NOT NULL,
    repository_id BIGINT NOT NULL,
    branch TEXT NOT NULL,
    entered_ms BIGINT NOT NULL,
    PRIMARY KEY (profile_id, branch)
);
CREATE INDEX branch_records_by_time
    ON branch_records (github_host, repository_id, branch, entered_ms);

-- A pull request as the commenter last saw it.
CREATE TABLE pull_requests (
    github_host TEXT NOT NULL,
    repository_id BIGINT NOT NULL,
    number BIGINT NOT NULL,
    head_sha TEXT NOT NULL,
    is_open BIGINT NOT NULL,
    updated_ms BIGINT NOT NULL, -- by GitHub's clock
    memory BYTEA NOT NULL, -- the commenter's own
    PRIMARY KEY (github_host, repository_id, number)
);
CREATE INDEX pull_requests_by_head ON pull_requests (github_host, repository_id, head_sha);

CREATE TABLE reviews (
    id BIGSERIAL PRIMARY KEY, -- rises in the order in which heads were first seen
    github_host TEXT NOT NULL,
    repository_id BIGINT NOT NULL,
    pull_request BIGINT NOT NULL,
    head_sha TEXT NOT NULL,
    updated_ms BIGINT NOT NULL,
    review BYTEA NOT NULL, -- runprint.v1.Review
    UNIQUE (github_host, repository_id, pull_request, head_sha)
);

-- Every profile that a review refers to, baselines included.
CREATE TABLE review_profiles (
    review_id BIGINT NOT NULL REFERENCES reviews (id) ON DELETE CASCADE,
    profile_id TEXT NOT NULL,
    PRIMARY KEY (review_id, profile_id)
);
CREATE INDEX review_profiles_by_profile ON review_profiles (profile_id);

-- What the commenter has to look at, and which replica is doing so.
CREATE TABLE github_tasks (
    github_host TEXT NOT NULL,
    repository_id BIGINT NOT NULL,
    kind BIGINT NOT NULL,
    subject BIGINT NOT NULL,
    due_ms BIGINT NOT NULL,
    free_ms BIGINT NOT NULL, -- the end of a lease or of the rest after one
    holder TEXT NOT NULL,
    woken BIGINT NOT NULL, -- since it was last taken
    woken_ms BIGINT NOT NULL,
    failures BIGINT NOT NULL,
    PRIMARY KEY (github_host, repository_id, kind, subject)
);
CREATE INDEX github_tasks_by_time ON github_tasks (github_host, due_ms);
