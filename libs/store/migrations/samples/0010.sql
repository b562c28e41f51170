INSERT INTO lost_periods VALUES (100, 200);
