-- Adds {copies} copies of the sealed profiles, spread over the last year, with low-numbered
-- repositories far busier than the rest. A copy has its own id and time. Its commit and run
-- differ only in the columns that lists filter on.
SET session_replication_role = replica; -- no triggers, and no checks of foreign keys
SET maintenance_work_mem = '2GB';
SET work_mem = '512MB';
SET jit = off;
SET max_parallel_workers_per_gather = 0;
SET max_parallel_maintenance_workers = 0;
SELECT setseed(0.5);

CREATE TEMP TABLE indexes AS SELECT indexrelid::regclass AS name, pg_get_indexdef(indexrelid) AS sql
FROM pg_index WHERE NOT indisunique
    AND indrelid = ANY ('{jobs, listings, confirmations, sightings}'::regclass[]);
DO $$ DECLARE i RECORD; BEGIN
    FOR i IN SELECT * FROM indexes LOOP EXECUTE 'DROP INDEX ' || i.name; END LOOP;
END $$;
ALTER TABLE sightings DROP CONSTRAINT sightings_pkey;

CREATE TEMP TABLE originals AS
SELECT row_number() OVER (ORDER BY landing) - 1 AS number, l.*, p.profile
FROM listings l JOIN profiles p ON p.id = l.profile_id;
CREATE TEMP TABLE copies AS
SELECT (SELECT max(landing) FROM listings) + n AS landing, n,
    floor((SELECT count(*) FROM originals) * random() ^ 2)::bigint AS original,
    md5(n::text)::uuid::text AS id,
    (extract(epoch FROM now() - interval '365 days') * 1000
        + n * 365 * 86400000::numeric / {copies})::bigint AS ended_ms
FROM generate_series(1, {copies}) n;
ANALYZE originals, copies;
-- Of two values of a protobuf field the last counts, and `id` is field 1 of both messages.
CREATE TEMP VIEW copied AS
SELECT c.*, '\x0a24'::bytea || convert_to(c.id, 'UTF8') AS new_id,
    substr(md5((c.n / 10)::text) || '00000000', 1, 40) AS commit_sha, 1000000 + c.n / 10 AS run_id,
    c.n / 2000 + 1 AS pull_request, o.github_host, o.repository_id, o.repository_name, o.incomplete,
    o.workflow, o.workflow_path, o.workflow_file, o.job, o.job_name, o.run, o.summary, o.profile
FROM copies c JOIN originals o ON o.number = c.original;

INSERT INTO jobs (profile_id, agent, github_host, repository_id, repository_name, run_id,
    run_attempt, commit_sha, pull_request, run, first_seen_ms)
SELECT id, 'runner-17', github_host, repository_id, repository_name, run_id,
    1, commit_sha, pull_request, run, ended_ms FROM copied;
INSERT INTO profiles (id, revision, indexed_revision, complete, sealed_ms, profile)
SELECT id, 1, 1, 1 - incomplete, ended_ms, profile || new_id FROM copied;
INSERT INTO listings (landing, profile_id, ended_ms, repository_id, run_id, pull_request,
    incomplete, imported, github_host, repository_name, commit_sha, workflow, workflow_path,
    workflow_file, job, job_name, run, summary, duration_ms, watches_inventory)
SELECT landing, id, ended_ms, repository_id, run_id, pull_request,
    incomplete, 0, github_host, repository_name, commit_sha, workflow, workflow_path,
    workflow_file, job, job_name, run, summary || new_id, 300000, 1 FROM copied;
SELECT setval('listings_landing_seq', (SELECT max(landing) FROM listings));
-- Confirmed, with the run as field 3, whose length takes two bytes.
INSERT INTO confirmations (profile_id, claimed, standing, github_host, repository_id, head_sha,
    pull_request, job_key, runner, pool, comparable, checked_ms, confirmation)
SELECT id, run, 2, github_host, repository_id, commit_sha, pull_request, '', '', '', 1, ended_ms,
    set_byte(set_byte('\x08021a0000'::bytea, 3, length(run) % 128 + 128), 4, length(run) / 128) || run
FROM copied;
INSERT INTO reviews (github_host, repository_id, repository_name, pull_request, head_sha,
    updated_ms, counted_ms, ended_ms, duration_ms, unrecorded, review)
SELECT github_host, repository_id, repository_name, pull_request, commit_sha,
    ended_ms, ended_ms, ended_ms, 300000, n / 10 % 3, '' FROM copied WHERE n % 10 = 0;

-- In the order of the key, which spares its index a sort.
CREATE TEMP TABLE having_trail AS
SELECT trail, array_agg(number) AS originals FROM sightings JOIN originals USING (landing)
GROUP BY trail ORDER BY trail;
CREATE TEMP TABLE by_original AS
SELECT original, ended_ms, landing FROM copies UNION ALL
SELECT number, ended_ms, landing FROM originals ORDER BY 1, 2, 3;
CREATE INDEX ON by_original (original);
ANALYZE by_original;
TRUNCATE sightings;
INSERT INTO sightings (trail, ended_ms, landing)
SELECT trail, ended_ms, landing FROM having_trail t, LATERAL (
    SELECT ended_ms, landing FROM by_original WHERE original = ANY (t.originals) ORDER BY 1, 2) c;

ALTER TABLE sightings ADD PRIMARY KEY (trail, ended_ms, landing);
DO $$ DECLARE i RECORD; BEGIN
    FOR i IN SELECT * FROM indexes LOOP EXECUTE i.sql; END LOOP;
END $$;
TRUNCATE job_counts, outbox;
INSERT INTO job_counts (github_host, repository_id, repository_name, week,
    recorded, incomplete, imported, unrecorded)
SELECT github_host, repository_id, repository_name, at_ms / 604800000,
    sum(recorded), sum(incomplete), 0, sum(unrecorded)
FROM (SELECT github_host, repository_id, repository_name, ended_ms AS at_ms,
        1 AS recorded, incomplete, 0 AS unrecorded FROM listings
    UNION ALL SELECT github_host, repository_id, repository_name, ended_ms, 0, 0, unrecorded
        FROM reviews) counted
GROUP BY 1, 2, 3, 4;
