-- GitHub has confirmed that job, and its pull request was merged.
INSERT INTO repositories VALUES ('github.test', 9, 'acme/shop', 1000, 2000, 3000);
INSERT INTO confirmations SELECT profile_id, run, 2, 'github.test', 9, commit_sha, 7,
    X'01', X'02', X'03', 1, 2000, X'08021a0f10091a0961636d652f73686f70204d' FROM jobs;
INSERT INTO branch_records SELECT profile_id, 'github.test', 9, 'main', 3000 FROM jobs;
INSERT INTO pull_requests SELECT 'github.test', 9, 7, commit_sha, 0, 3000, X'7b7d' FROM jobs;
INSERT INTO reviews (github_host, repository_id, pull_request, head_sha, updated_ms, review)
    SELECT 'github.test', 9, 7, commit_sha, 2000,
    X'10091a0961636d652f73686f70200732046d61696e4002' FROM jobs;
INSERT INTO review_profiles SELECT reviews.id, profile_id FROM reviews, jobs;
INSERT INTO github_tasks VALUES ('github.test', 9, 3, 0, 4000, 0, '', 0, 3000, 0);
