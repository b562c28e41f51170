//! Everything that faces the kernel, and the only place where `unsafe` is allowed.
#![allow(unsafe_code, reason = "map types and the code between fork and exec")]

pub mod abi;
mod c_library;
mod calls;
mod load;
mod marks;
pub mod preflight;
mod probes;
mod ring;
mod spawn;
mod tables;

pub use c_library::{now, use_built_in_resolver};
pub use load::{ProbeOptions, RootProgram, load};
pub use marks::Marks;
pub use probes::{DEFAULT_PIN_DIRECTORY, Probes, detach};
pub use ring::Ring;
pub use spawn::{Credentials, confine};
pub use tables::{Tables, Task};
