INSERT INTO sessions VALUES (X'00', 'github.test', 7, 'alice', '', 1000);
