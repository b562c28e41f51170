INSERT INTO explained_pulls (github_host, repository_id, number, version, merged_ms, merged_head)
    VALUES ('github.test', 9, 8, 1, 0, '');
INSERT INTO walkthroughs (pull_id, head_sha, version, walkthrough)
    SELECT id, 'bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb', 1, X'' FROM explained_pulls;
INSERT INTO walkthrough_attachments SELECT id, 'sample', 'image/png', X'00' FROM explained_pulls;
INSERT INTO walkthrough_attachment_uses SELECT pull_id, 'sample', head_sha FROM walkthroughs;
INSERT INTO walkthrough_marks SELECT id, 7, 'sample', 'alice', 1 FROM explained_pulls;
INSERT INTO walkthrough_threads (pull_id, anchor, resolved_by)
    SELECT id, X'', '' FROM explained_pulls;
INSERT INTO walkthrough_comments (thread_id, pull_id, user_id, login, body, submitted_ms)
    SELECT id, pull_id, 7, 'alice', X'3f', 1000 FROM walkthrough_threads;
