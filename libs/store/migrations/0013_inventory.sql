-- 1 where the job's agent recorded its actions and packages.
ALTER TABLE listings ADD COLUMN watches_inventory BIGINT NOT NULL DEFAULT 0;
CREATE INDEX listings_without_inventory ON listings (ended_ms) WHERE watches_inventory = 0;

-- A job has the same thousand packages run after run. So their trails come in kits, and a profile
-- has one sighting for each kit. A kit is a trail that no search matches, and its members go with
-- it. A package's trail has a copy in each kit that it is in.
ALTER TABLE trails ADD COLUMN kit BYTEA;
ALTER TABLE trails ADD COLUMN kit_copy BIGINT REFERENCES trails (copy) ON DELETE CASCADE;
CREATE INDEX trails_by_kit ON trails (kit_copy) WHERE kit_copy IS NOT NULL;
CREATE INDEX trails_by_version ON trails (package, version) WHERE by_address = 0;

-- When the job ended that added it. It only narrows a search, so an earlier release's rows count
-- as the latest.
ALTER TABLE trails ADD COLUMN added_ms BIGINT NOT NULL DEFAULT 253402300799000;
UPDATE trails SET added_ms = COALESCE((SELECT MIN(ended_ms) FROM sightings WHERE trail = trails.id), 0);
CREATE INDEX trails_by_age ON trails (added_ms);
