//! The Query service.
