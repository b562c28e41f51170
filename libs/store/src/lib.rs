//! Profiles, checkpoints and reviews on SQLite or PostgreSQL.
