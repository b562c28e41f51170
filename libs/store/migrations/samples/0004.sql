INSERT INTO base_branches VALUES ('github.test', 9, 'main');
INSERT INTO retention VALUES (1, 500);
