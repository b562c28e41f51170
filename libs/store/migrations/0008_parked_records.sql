-- Records of the event log that could not be folded when they were read: their job belongs to
-- another partition, or too many of its batches wait for an earlier one.
CREATE TABLE parked_records (
    id BIGSERIAL PRIMARY KEY,
    profile_id TEXT NOT NULL REFERENCES checkpoints (profile_id) ON DELETE CASCADE,
    epoch BIGINT NOT NULL,
    sequence BIGINT NOT NULL,
    partition_number BIGINT NOT NULL,
    log_offset BIGINT NOT NULL,
    key BYTEA NOT NULL,
    value BYTEA NOT NULL
);
CREATE INDEX parked_records_in_order ON parked_records (profile_id, epoch, sequence);
