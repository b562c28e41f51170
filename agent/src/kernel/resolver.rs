//! Name lookups in a static build.

use std::ffi::{c_char, c_int};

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
