//! Answers as a terminal shows them. They hold no control character but the newline and the
//! escapes of colour, which the caller strips where they are not wanted.

mod alerts;
mod comparison;
mod leaves;
mod profile;
mod search;
mod summaries;
mod table;
mod words;

pub use self::{
    alerts::{alert, alerts},
    comparison::{changes, commits, comparisons, review},
    profile::{described_profile, profile_tree},
    search::{coverage, search},
    summaries::{profile_heading, profile_list, profile_row},
    table::{Columns, plain_table},
    words::vouching,
};
