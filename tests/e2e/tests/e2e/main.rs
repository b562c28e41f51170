//! The product as its users meet it.

mod record;
mod whole_path;
