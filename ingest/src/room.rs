//! Shares out the memory for requests that are being read or wait for the log.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

pub struct Room(Mutex<Use>);

struct Use {
    free: usize,
    by_token: HashMap<String, usize>,
}

/// What one request holds, until it is dropped.
pub struct Share {
    room: Arc<Room>,
    token: String,
    bytes: usize,
}

impl Room {
    pub fn new(bytes: usize) -> Arc<Self> {
        Arc::new(Self(Mutex::new(Use {
            free: bytes,
            by_token: HashMap::new(),
        })))
    }

    pub fn share(self: &Arc<Self>, token: &str) -> Share {
        Share {
            room: Arc::clone(self),
            token: token.to_owned(),
            bytes: 0,
        }
    }

    fn lock(&self) -> MutexGuard<'_, Use> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Share {
    /// A token never holds more than it leaves free, so there is always room for a quieter one.
    pub fn grow(&mut self, bytes: usize) -> bool {
        let mut room = self.room.lock();
        let held = room.by_token.get(&self.token).unwrap_or(&0) + bytes;
        let fits = held + bytes <= room.free;
        if fits {
            room.free -= bytes;
            room.by_token.insert(self.token.clone(), held);
            self.bytes += bytes;
        }
        fits
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        let mut room = self.room.lock();
        room.free += self.bytes;
        if let Some(held) = room.by_token.get_mut(&self.token) {
            *held -= self.bytes;
            if *held == 0 {
                room.by_token.remove(&self.token);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn take_all(room: &Arc<Room>, token: &str) -> Share {
        let mut share = room.share(token);
        while share.grow(10) {}
        share
    }

    #[test]
    fn noisy_tokens_leave_room_and_what_is_given_back_is_free_again() {
        let room = Room::new(1000);
        let noisy = ["a", "b", "c"].map(|token| take_all(&room, token));
        assert_eq!(noisy.each_ref().map(|share| share.bytes), [500, 250, 120]);
        assert!(!room.share("a").grow(1));
        assert!(room.share("quiet").grow(60));
        drop(noisy);
        assert_eq!(take_all(&room, "a").bytes, 500);
        assert!(room.lock().by_token.is_empty());
    }
}
