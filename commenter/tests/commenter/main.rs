//! The commenter, its store and its client together, against the fake GitHub.

mod artifacts;
mod baselines;
mod check_run;
mod drift;
mod github_quirks;
mod identity;
mod landing;
mod one_comment;
mod privacy;
mod replicas;
mod retention;
mod simulation;
mod walkthrough;
mod workflows;
mod world;
