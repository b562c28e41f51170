-- The aliases and masks that each kind of service was last started with. Together they are the
-- installation's. A change raises tokens_version, which the services watch.
CREATE TABLE rules (
    service TEXT PRIMARY KEY,
    rules BYTEA NOT NULL -- runprint.v1.Rules
);

-- Steps of a migration that SQL cannot spell. The replica that deletes a row does its work in the
-- same transaction.
CREATE TABLE pending_rewrites (name TEXT PRIMARY KEY);
INSERT INTO pending_rewrites (name) VALUES ('search index'), ('job keys');
