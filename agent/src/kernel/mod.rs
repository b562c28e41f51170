//! Everything that faces the kernel, and the only place where `unsafe` is allowed.
#![allow(unsafe_code, reason = "map types and the code between fork and exec")]

pub mod abi;
mod layouts;
pub mod preflight;
mod probes;
mod resolver;
mod spawn;
mod tables;

pub use probes::{LoadError, Options, Probes, Ring, detach};
pub use resolver::use_built_in_resolver;
pub use spawn::{Credentials, confine};
pub use tables::{Tables, Task};

use nix::time::{ClockId, clock_gettime};

/// The kernel's parsed BTF is tens of megabytes in small pieces, which glibc would keep for good.
pub fn release_free_memory() {
    // SAFETY: it takes no pointer, and locks the heap itself.
    #[cfg(target_env = "gnu")]
    unsafe {
        libc::malloc_trim(0);
    }
}

/// Nanoseconds on the clock that stamps events.
pub fn now() -> u64 {
    let since_boot = clock_gettime(ClockId::CLOCK_BOOTTIME).expect("Linux has a boot-time clock");
    u64::try_from(std::time::Duration::from(since_boot).as_nanos()).unwrap_or(u64::MAX)
}
