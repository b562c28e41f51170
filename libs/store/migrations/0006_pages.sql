-- Browsers that are signed in to the pages. The cookie's secret is not here, only its SHA-256.
CREATE TABLE sessions (
    digest BYTEA PRIMARY KEY,
    github_host TEXT NOT NULL, -- '', 0 and '' for a reader token
    user_id BIGINT NOT NULL,
    login TEXT NOT NULL,
    token_id TEXT NOT NULL, -- '' for a user
    expires_ms BIGINT NOT NULL
);
CREATE INDEX sessions_by_expiry ON sessions (expires_ms);

CREATE INDEX repositories_by_lower_name ON repositories (LOWER(name));
