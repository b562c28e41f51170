//! A stateful fake of GitHub for tests.
