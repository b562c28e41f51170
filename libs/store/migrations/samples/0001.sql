-- One job of run 77 in acme/shop, with a complete profile. Its messages are real protobuf.
INSERT INTO jobs VALUES ('325abfa8-e606-8ec9-8217-19a6aace5b48', 'vm-1', 'github.test', 9, 77, 1,
    'aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa', 7, X'10091a0961636d652f73686f70204d', 1000);
INSERT INTO profiles SELECT profile_id, 2, 1, 2000,
    X'0a2433323561626661382d653630362d386563392d383231372d3139613661616365356234381a0f10091a0961636d652f73686f70204d42020801'
    FROM jobs;
INSERT INTO outbox (profile_id, created_ms) SELECT profile_id, 2000 FROM jobs;
INSERT INTO log_partitions VALUES ('embedded/sample', 0, 3, 42);
INSERT INTO checkpoints SELECT profile_id, 'embedded/sample', 0, 1, 2000, X'0801' FROM jobs;
