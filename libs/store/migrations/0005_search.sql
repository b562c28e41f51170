-- What profiles are listed and searched by. Names are keys: in lower case, bounded, and
-- compared by their bytes.

ALTER TABLE jobs ADD COLUMN repository_name TEXT COLLATE "C" NOT NULL DEFAULT '';

-- A release that knows nothing of these columns leaves its rows in the two backlogs.
ALTER TABLE profiles ADD COLUMN indexed_revision BIGINT NOT NULL DEFAULT 0;
CREATE INDEX profiles_to_index ON profiles (sealed_ms) WHERE indexed_revision <> revision;

ALTER TABLE reviews ADD COLUMN repository_name TEXT COLLATE "C" NOT NULL DEFAULT '';
ALTER TABLE reviews ADD COLUMN unrecorded BIGINT NOT NULL DEFAULT 0; -- jobs with no profile
ALTER TABLE reviews ADD COLUMN counted_ms BIGINT NOT NULL DEFAULT -1; -- updated_ms at that count
CREATE INDEX reviews_to_count ON reviews (id) WHERE counted_ms <> updated_ms;
CREATE INDEX reviews_with_unrecorded ON reviews (counted_ms) WHERE unrecorded > 0;

-- A profile's latest revision. A row is replaced and never changed. An imported profile has
-- no github_host or repository_id.
CREATE TABLE listings (
    landing BIGSERIAL PRIMARY KEY,
    profile_id TEXT NOT NULL UNIQUE REFERENCES jobs (profile_id) ON DELETE CASCADE,
    ended_ms BIGINT NOT NULL,
    repository_id BIGINT NOT NULL,
    run_id BIGINT NOT NULL,
    pull_request BIGINT NOT NULL,
    incomplete BIGINT NOT NULL,
    imported BIGINT NOT NULL,
    github_host TEXT NOT NULL,
    repository_name TEXT COLLATE "C" NOT NULL,
    commit_sha TEXT COLLATE "C" NOT NULL,
    workflow TEXT NOT NULL,
    workflow_path TEXT NOT NULL,
    workflow_file TEXT NOT NULL,
    job TEXT NOT NULL,
    job_name TEXT NOT NULL,
    run BYTEA NOT NULL, -- runprint.v1.Run
    summary BYTEA NOT NULL -- runprint.v1.ProfileSummary, without its run
);
CREATE INDEX listings_by_time ON listings (ended_ms);
CREATE INDEX listings_by_name ON listings (repository_name, ended_ms);
CREATE INDEX listings_by_repository ON listings (repository_id, ended_ms);
CREATE INDEX listings_by_commit ON listings (commit_sha);
CREATE INDEX listings_by_run ON listings (run_id);
CREATE INDEX listings_by_pull ON listings (repository_name, pull_request);

-- Each activity of each job of each workflow, once for all its runs. Two transactions that
-- meet a new one together both add it, so that neither waits for the other.
CREATE TABLE trails (
    copy BIGSERIAL PRIMARY KEY,
    id BYTEA NOT NULL, -- a digest of the rest
    repository_id BIGINT NOT NULL,
    kind BIGINT NOT NULL, -- runprint.v1.ActivityKind
    by_address BIGINT NOT NULL, -- it repeats another trail, for a search by address
    github_host TEXT NOT NULL,
    repository_name TEXT COLLATE "C" NOT NULL,
    destination TEXT COLLATE "C" NOT NULL,
    program TEXT COLLATE "C" NOT NULL,
    package TEXT COLLATE "C" NOT NULL,
    ecosystem TEXT NOT NULL,
    version TEXT NOT NULL,
    sighting BYTEA NOT NULL -- runprint.v1.Sighting, without its occurrences
);
CREATE INDEX trails_by_id ON trails (id);
CREATE INDEX trails_by_destination ON trails (destination, repository_name, id);
CREATE INDEX trails_by_program ON trails (program, repository_name, id) WHERE by_address = 0;
CREATE INDEX trails_by_package ON trails (package, repository_name, id) WHERE by_address = 0;
CREATE INDEX trails_by_repository ON trails (repository_id, destination);

-- Which profiles have a trail. The first and the last of any period are one probe each,
-- however many there are. A trigger cascades from listings, which spares sealing a foreign
-- key's check for every row, and also drops the trails that nothing is left of.
CREATE TABLE sightings (
    ended_ms BIGINT NOT NULL,
    landing BIGINT NOT NULL,
    trail BYTEA NOT NULL,
    PRIMARY KEY (trail, ended_ms, landing)
);
CREATE INDEX sightings_by_landing ON sightings (landing);

-- PostgreSQL only

-- Jobs by repository and week since 1970. Concurrent writers each take a row of their own,
-- so only sums mean anything.
CREATE TABLE job_counts (
    id BIGSERIAL PRIMARY KEY,
    repository_id BIGINT NOT NULL,
    week BIGINT NOT NULL,
    recorded BIGINT NOT NULL,
    incomplete BIGINT NOT NULL,
    imported BIGINT NOT NULL,
    unrecorded BIGINT NOT NULL,
    github_host TEXT NOT NULL,
    repository_name TEXT COLLATE "C" NOT NULL
) WITH (fillfactor = 80);
CREATE INDEX job_counts_by_name ON job_counts (repository_name, week);

CREATE FUNCTION count_jobs(
    host TEXT, repository BIGINT, full_name TEXT, at_ms BIGINT,
    more_recorded BIGINT, more_incomplete BIGINT, more_imported BIGINT, more_unrecorded BIGINT
) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    counted job_counts;
BEGIN
    UPDATE job_counts SET recorded = recorded + more_recorded,
        incomplete = incomplete + more_incomplete, imported = imported + more_imported,
        unrecorded = unrecorded + more_unrecorded
    WHERE id = (SELECT id FROM job_counts
        WHERE repository_name = full_name COLLATE "C" AND week = at_ms / 604800000
            AND github_host = host AND repository_id = repository
        LIMIT 1 FOR UPDATE SKIP LOCKED)
    RETURNING * INTO counted;
    IF NOT FOUND THEN
        INSERT INTO job_counts (github_host, repository_id, repository_name, week,
            recorded, incomplete, imported, unrecorded)
        VALUES (host, repository, full_name, at_ms / 604800000,
            more_recorded, more_incomplete, more_imported, more_unrecorded);
    ELSIF (counted.recorded, counted.incomplete, counted.imported, counted.unrecorded)
        = (0, 0, 0, 0) THEN
        DELETE FROM job_counts WHERE id = counted.id;
    END IF;
END $$;

CREATE FUNCTION listing_added() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM count_jobs(NEW.github_host, NEW.repository_id, NEW.repository_name, NEW.ended_ms,
        1, NEW.incomplete, NEW.imported, 0);
    RETURN NULL;
END $$;
CREATE TRIGGER listing_added AFTER INSERT ON listings
    FOR EACH ROW EXECUTE FUNCTION listing_added();

CREATE FUNCTION listing_removed() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    touched BYTEA[];
    unused BIGINT[];
BEGIN
    PERFORM count_jobs(OLD.github_host, OLD.repository_id, OLD.repository_name, OLD.ended_ms,
        -1, -OLD.incomplete, -OLD.imported, 0);
    WITH gone AS (DELETE FROM sightings WHERE landing = OLD.landing RETURNING trail)
    SELECT array_agg(trail) INTO touched FROM gone;
    -- A sealing that is about to use a trail has locked it.
    unused := ARRAY(SELECT copy FROM trails t WHERE id = ANY (touched)
        AND (SELECT max(ended_ms) FROM sightings WHERE trail = t.id) IS NULL
        FOR UPDATE SKIP LOCKED);
    -- This statement also sees a sealing that committed just before the lock was taken.
    DELETE FROM trails t WHERE copy = ANY (unused)
        AND (SELECT max(ended_ms) FROM sightings WHERE trail = t.id) IS NULL;
    RETURN NULL;
END $$;
CREATE TRIGGER listing_removed AFTER DELETE ON listings
    FOR EACH ROW EXECUTE FUNCTION listing_removed();

CREATE FUNCTION review_changed() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF OLD.unrecorded > 0 THEN
        PERFORM count_jobs(OLD.github_host, OLD.repository_id, OLD.repository_name,
            OLD.counted_ms, 0, 0, 0, -OLD.unrecorded);
    END IF;
    IF NEW.unrecorded > 0 THEN
        PERFORM count_jobs(NEW.github_host, NEW.repository_id, NEW.repository_name,
            NEW.counted_ms, 0, 0, 0, NEW.unrecorded);
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER review_changed AFTER INSERT OR UPDATE OR DELETE ON reviews
    FOR EACH ROW EXECUTE FUNCTION review_changed();

-- SQLite only

-- A fleet on SQLite is small enough to be counted each time.
CREATE VIEW job_counts AS
SELECT github_host, repository_id, repository_name, ended_ms / 604800000 AS week,
    1 AS recorded, incomplete, imported, 0 AS unrecorded FROM listings
UNION ALL
SELECT github_host, repository_id, repository_name, counted_ms / 604800000, 0, 0, 0, unrecorded
    FROM reviews WHERE unrecorded > 0;

CREATE TRIGGER listing_removed AFTER DELETE ON listings
BEGIN
    DELETE FROM trails WHERE id IN (SELECT trail FROM sightings WHERE landing = OLD.landing)
        AND NOT EXISTS (SELECT 1 FROM sightings WHERE trail = trails.id AND landing <> OLD.landing);
    DELETE FROM sightings WHERE landing = OLD.landing;
END;
