INSERT INTO parked_records (profile_id, epoch, sequence, partition_number, log_offset, key, value)
    SELECT profile_id, 1, 2, 5, 17, X'766d2d31', X'0a04766d2d31' FROM checkpoints;
