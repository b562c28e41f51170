INSERT INTO rules (service, rules) VALUES ('api', X'1209636f72702e74657374');
