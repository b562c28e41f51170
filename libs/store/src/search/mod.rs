//! Listing, searching and watching profiles. Sealing writes the index.

mod coverage;
mod cursor;
mod import;
pub(crate) mod index;
mod landings;
mod list;
mod scope;
mod sightings;
mod sql;
mod summary;

pub use self::{
    cursor::{Cursor, InvalidCursor},
    import::Imported,
    landings::Landing,
    scope::{Filter, Page, Repositories, Scope},
    sightings::MAX_COUNTED,
};
