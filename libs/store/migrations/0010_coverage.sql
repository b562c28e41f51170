-- Each profiler's latest word on a partition of the events topic.
CREATE TABLE log_progress (
    log TEXT NOT NULL,
    number BIGINT NOT NULL,
    partitions BIGINT NOT NULL, -- how many the topic had
    noted_ms BIGINT NOT NULL, -- 0 once that word no longer holds
    folded_ms BIGINT NOT NULL, -- all that was acknowledged before is stored; 0 if unknown
    waiting BIGINT NOT NULL, -- records; 0 while it keeps up
    PRIMARY KEY (log, number)
);
INSERT INTO log_progress SELECT log, number, 1, 0, COALESCE((SELECT MAX(ended_ms) FROM listings), 0), 0
    FROM log_partitions;

-- Records that were acknowledged in these periods may have left the log unread.
CREATE TABLE lost_periods (
    since_ms BIGINT PRIMARY KEY, -- 0 if unknown
    until_ms BIGINT NOT NULL
);

-- A job is in every period that it overlaps. Rows with -1 are indexed anew when the store opens.
ALTER TABLE listings ADD COLUMN duration_ms BIGINT NOT NULL DEFAULT -1;
CREATE INDEX listings_by_duration ON listings (duration_ms);

ALTER TABLE trails ADD COLUMN ports TEXT NOT NULL DEFAULT ''; -- as ',80,443,'; '' matches any

-- From the start of the first unrecorded job to the end of the last.
ALTER TABLE reviews ADD COLUMN ended_ms BIGINT NOT NULL DEFAULT 0;
ALTER TABLE reviews ADD COLUMN duration_ms BIGINT NOT NULL DEFAULT -1;
UPDATE reviews SET ended_ms = counted_ms WHERE unrecorded > 0;
DROP INDEX reviews_with_unrecorded;
CREATE INDEX reviews_by_end ON reviews (ended_ms) WHERE unrecorded > 0;
CREATE INDEX reviews_by_duration ON reviews (duration_ms) WHERE unrecorded > 0;

-- PostgreSQL only

CREATE OR REPLACE FUNCTION review_changed() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF OLD.unrecorded > 0 THEN
        PERFORM count_jobs(OLD.github_host, OLD.repository_id, OLD.repository_name,
            OLD.ended_ms, 0, 0, 0, -OLD.unrecorded);
    END IF;
    IF NEW.unrecorded > 0 THEN
        PERFORM count_jobs(NEW.github_host, NEW.repository_id, NEW.repository_name,
            NEW.ended_ms, 0, 0, 0, NEW.unrecorded);
    END IF;
    RETURN NULL;
END $$;

-- SQLite only

DROP VIEW job_counts;
CREATE VIEW job_counts AS
SELECT github_host, repository_id, repository_name, ended_ms / 604800000 AS week,
    1 AS recorded, incomplete, imported, 0 AS unrecorded FROM listings
UNION ALL
SELECT github_host, repository_id, repository_name, ended_ms / 604800000, 0, 0, 0, unrecorded
    FROM reviews WHERE unrecorded > 0;
