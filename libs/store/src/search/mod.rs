//! Listing, searching and watching profiles. Sealing writes the index.

mod coverage;
mod cursor;
mod import;
pub(crate) mod index;
mod landings;
mod list;
mod matching;
mod scope;
mod sightings;
pub(crate) mod sql;
mod summary;
mod trails;

pub use self::{
    cursor::{Cursor, InvalidCursor},
    import::Imported,
    landings::Landing,
    scope::{Filter, Page, Repositories, Scope},
    sightings::MAX_COUNTED,
};
