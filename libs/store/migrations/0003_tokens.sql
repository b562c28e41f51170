-- Tokens of one name are one holder's, before and after a rotation. A revoked one stays, so
-- that its secret cannot be registered again.
CREATE TABLE tokens (
    id TEXT PRIMARY KEY,
    digest BYTEA NOT NULL UNIQUE, -- SHA-256 of the secret
    name TEXT NOT NULL,
    role TEXT NOT NULL,
    repositories TEXT NOT NULL, -- this and the next two are patterns, one a line
    runners TEXT NOT NULL,
    agents TEXT NOT NULL,
    created_ms BIGINT NOT NULL,
    revoked_ms BIGINT NOT NULL -- 0 while it is valid
);
CREATE INDEX tokens_by_name ON tokens (name);

-- One row, raised by every change to the tokens. Services watch it.
CREATE TABLE tokens_version (version BIGINT NOT NULL);
INSERT INTO tokens_version (version) VALUES (0);

-- Jobs of which nothing is ever stored again. Retention leaves these rows alone.
CREATE TABLE purged_profiles (
    profile_id TEXT PRIMARY KEY,
    purged_ms BIGINT NOT NULL
);

-- One row: the random key from which masked hosts get their stand-in names.
CREATE TABLE mask_key (
    id BIGINT PRIMARY KEY,
    secret BYTEA NOT NULL
);
