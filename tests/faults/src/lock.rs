//! Locks that the threads of a run share.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A thread that panicked fails the run by itself.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
