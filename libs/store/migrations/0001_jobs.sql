-- Times are milliseconds since 1970. Unsigned 64-bit numbers keep their bits in a BIGINT.

-- A job, from the moment that its identity is known or its profile is sealed.
-- All of it is the agent's word. Zero and '' mean unknown.
CREATE TABLE jobs (
    profile_id TEXT PRIMARY KEY,
    agent TEXT NOT NULL,
    github_host TEXT NOT NULL,
    repository_id BIGINT NOT NULL,
    run_id BIGINT NOT NULL,
    run_attempt BIGINT NOT NULL,
    commit_sha TEXT NOT NULL,
    pull_request BIGINT NOT NULL,
    run BYTEA NOT NULL, -- runprint.v1.Run
    first_seen_ms BIGINT NOT NULL
);
CREATE INDEX jobs_by_commit ON jobs (github_host, repository_id, commit_sha);
CREATE INDEX jobs_by_run ON jobs (github_host, repository_id, run_id);

-- A job's latest revision.
CREATE TABLE profiles (
    id TEXT PRIMARY KEY REFERENCES jobs (profile_id) ON DELETE CASCADE,
    revision BIGINT NOT NULL,
    complete BIGINT NOT NULL,
    sealed_ms BIGINT NOT NULL,
    profile BYTEA NOT NULL -- runprint.v1.Profile, whose revision is the column's
);

-- Changes to jobs that the commenter has not yet taken.
CREATE TABLE outbox (
    id BIGSERIAL PRIMARY KEY,
    profile_id TEXT NOT NULL REFERENCES jobs (profile_id) ON DELETE CASCADE,
    created_ms BIGINT NOT NULL
);
CREATE INDEX outbox_by_job ON outbox (profile_id);

-- How far each partition of the events topic is folded into checkpoints.
-- Every new owner raises the fence.
CREATE TABLE log_partitions (
    log TEXT NOT NULL,
    number BIGINT NOT NULL,
    fence BIGINT NOT NULL,
    next_offset BIGINT NOT NULL,
    PRIMARY KEY (log, number)
);

-- The fold of each job. It stays after sealing, for repeats and late batches.
CREATE TABLE checkpoints (
    profile_id TEXT PRIMARY KEY,
    log TEXT NOT NULL,
    partition_number BIGINT NOT NULL,
    sealed BIGINT NOT NULL,
    updated_ms BIGINT NOT NULL,
    state BYTEA NOT NULL
);
CREATE INDEX open_checkpoints ON checkpoints (log, partition_number) WHERE sealed = 0;
