-- Of a second job, so that the first is still one that an earlier release left unindexed.
INSERT INTO jobs VALUES ('00000000-0000-8000-8000-000000000005', 'imported:sample', '', 0, 0, 0,
    '', 0, X'', 1500, 'acme/shop');
INSERT INTO listings (profile_id, ended_ms, repository_id, run_id, pull_request, incomplete,
        imported, github_host, repository_name, commit_sha, workflow, workflow_path,
        workflow_file, job, job_name, run, summary)
    VALUES ('00000000-0000-8000-8000-000000000005', 1500, 0, 0, 0, 0, 1, '', 'acme/shop', '',
        'CI', '', '', 'build', 'build', X'', X'');
INSERT INTO trails (id, repository_id, kind, by_address, github_host, repository_name,
        destination, program, package, ecosystem, version, sighting)
    VALUES (X'01', 0, 1, 0, '', 'acme/shop', 'test.a', 'curl', '', '', '', X'');
INSERT INTO sightings SELECT ended_ms, landing, X'01' FROM listings;
