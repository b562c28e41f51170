INSERT INTO judgements VALUES ('325abfa8-e606-8ec9-8217-19a6aace5b48', 'github.test', 9, 'acme/shop', 77, 5, X'01', X'02', 2, 1, 0, 100, 'main', 3);
INSERT INTO followed_runs VALUES ('github.test', 9, 77, 100, 0, '');
INSERT INTO alerted_jobs (alert_id, github_host, repository_id, repository_name, run_id, github_job_id, profile_id, line, job_key, at_ms, accepted, deeds, job)
    VALUES ('0123456789abcdef', 'github.test', 9, 'acme/shop', 77, 5, '325abfa8-e606-8ec9-8217-19a6aace5b48', 'main', X'01', 100, 0, X'', X'0801');
INSERT INTO alert_decisions (alert_id, github_host, repository_id, repository_name, decision) VALUES ('0123456789abcdef', 'github.test', 9, 'acme/shop', X'1001');
INSERT INTO alert_events VALUES (1, '325abfa8-e606-8ec9-8217-19a6aace5b48', 100, X'1001');
INSERT INTO deliveries VALUES ('webhook', 0, '', 0);
