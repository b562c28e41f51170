//! Walkthroughs, from the command to the page and the check runs.

mod browser;
mod command;
mod forms;
mod hook;
pub mod reviewing;
pub mod story;
mod tabs;
