//! Keeps each pull request's comment current.
