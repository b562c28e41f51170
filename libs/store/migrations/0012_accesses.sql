-- 1 where the job's agent watched files and memory. A search for those cannot speak for the rest.
ALTER TABLE listings ADD COLUMN watches_files BIGINT NOT NULL DEFAULT 0;
CREATE INDEX listings_without_files ON listings (ended_ms) WHERE watches_files = 0;
