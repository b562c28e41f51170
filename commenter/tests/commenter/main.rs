//! The commenter, its store and its client together, against the fake GitHub.

mod baselines;
mod identity;
mod landing;
mod one_comment;
mod world;
