INSERT INTO tokens VALUES ('sample', X'00', 'fleet', 'agent', 'acme/*', '*', '*', 1000, 0);
INSERT INTO purged_profiles VALUES ('00000000-0000-8000-8000-000000000000', 2000);
INSERT INTO mask_key VALUES (1, X'00');
