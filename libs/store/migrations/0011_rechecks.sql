-- How often somebody has asked for the pull request's check runs to be written again.
ALTER TABLE pull_requests ADD COLUMN rechecks BIGINT NOT NULL DEFAULT 0;
