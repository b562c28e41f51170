//! What the agent asks of the C library: its resolver, its heap and its clock.

use std::ffi::{c_char, c_int};

use nix::time::{ClockId, clock_gettime};

unsafe extern "C" {
    /// From glibc's `<nss.h>`.
    fn __nss_configure_lookup(database: *const c_char, sources: *const c_char) -> c_int;
}

/// Even a static glibc loads the modules that `nsswitch.conf` names, and crashes on those of
/// another release. `files` and `dns` are built in from 2.34 on.
#[inline]
pub fn use_built_in_resolver() {
    // SAFETY: both are C strings that live for ever, and glibc takes a lock of its own.
    unsafe { __nss_configure_lookup(c"hosts".as_ptr(), c"files dns".as_ptr()) };
}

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
