//! Profiles to comments, comments to facts, and the gate.
