-- A pull request that has a walkthrough. Retention deletes nothing from these tables.
-- Every write to them first updates this row, which orders the writers and shuts them out
-- once it is frozen.
CREATE TABLE explained_pulls (
    id BIGSERIAL PRIMARY KEY,
    github_host TEXT NOT NULL,
    repository_id BIGINT NOT NULL,
    number BIGINT NOT NULL,
    version BIGINT NOT NULL, -- rises with every write
    merged_ms BIGINT NOT NULL, -- 0 until it is frozen
    merged_head TEXT NOT NULL,
    UNIQUE (github_host, repository_id, number)
);

CREATE TABLE walkthroughs (
    id BIGSERIAL PRIMARY KEY, -- rises in the order in which heads were first explained
    pull_id BIGINT NOT NULL REFERENCES explained_pulls (id) ON DELETE CASCADE,
    head_sha TEXT NOT NULL,
    version BIGINT NOT NULL, -- the pull request's, when it was last applied
    walkthrough BYTEA NOT NULL, -- runprint.v1.Walkthrough
    UNIQUE (pull_id, head_sha)
);

CREATE TABLE walkthrough_attachments (
    pull_id BIGINT NOT NULL REFERENCES explained_pulls (id) ON DELETE CASCADE,
    digest TEXT NOT NULL,
    media_type TEXT NOT NULL,
    content BYTEA NOT NULL,
    PRIMARY KEY (pull_id, digest)
);

CREATE TABLE walkthrough_attachment_uses (
    pull_id BIGINT NOT NULL,
    digest TEXT NOT NULL,
    head_sha TEXT NOT NULL,
    PRIMARY KEY (pull_id, digest, head_sha),
    FOREIGN KEY (pull_id, digest) REFERENCES walkthrough_attachments ON DELETE CASCADE
);

-- What each reviewer has read, by content, in any revision.
CREATE TABLE walkthrough_marks (
    pull_id BIGINT NOT NULL REFERENCES explained_pulls (id) ON DELETE CASCADE,
    user_id BIGINT NOT NULL,
    content_key TEXT NOT NULL,
    login TEXT NOT NULL,
    could_write BIGINT NOT NULL, -- when they made it
    PRIMARY KEY (pull_id, user_id, content_key)
);

CREATE TABLE walkthrough_threads (
    id BIGSERIAL PRIMARY KEY,
    pull_id BIGINT NOT NULL REFERENCES explained_pulls (id) ON DELETE CASCADE,
    anchor BYTEA NOT NULL, -- runprint.v1.Walkthrough.Anchor
    resolved_by TEXT NOT NULL -- a login, or ''
);
CREATE INDEX walkthrough_threads_by_pull ON walkthrough_threads (pull_id);

CREATE TABLE walkthrough_comments (
    id BIGSERIAL PRIMARY KEY,
    thread_id BIGINT NOT NULL REFERENCES walkthrough_threads (id) ON DELETE CASCADE,
    pull_id BIGINT NOT NULL,
    user_id BIGINT NOT NULL,
    login TEXT NOT NULL,
    body BYTEA NOT NULL,
    submitted_ms BIGINT NOT NULL -- 0 for a draft
);
CREATE INDEX walkthrough_comments_by_thread ON walkthrough_comments (thread_id);
CREATE INDEX walkthrough_comments_by_pull ON walkthrough_comments (pull_id, user_id);
