mod bad_input;
mod build;
mod diffs;
mod reading;
mod reviewed;
mod runtime;
mod scaffolds;
