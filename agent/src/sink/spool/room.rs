//! How the spool's space is shared between jobs.

use std::collections::HashMap;

use runprint_model::JobId;

/// `None` for a file that names no job.
pub type Owner = Option<JobId>;

/// A bounded space, and who uses it.
pub struct Account {
    limit: u64,
    used: u64,
    owners: HashMap<Owner, u64>,
}

impl Account {
    pub fn new(limit: u64) -> Self {
        Self {
            limit,
            used: 0,
            owners: HashMap::new(),
        }
    }

    pub fn used(&self) -> u64 {
        self.used
    }

    pub fn used_by(&self, owner: Owner) -> u64 {
        self.owners.get(&owner).copied().unwrap_or(0)
    }

    pub fn fits(&self, bytes: u64) -> bool {
        self.used + bytes <= self.limit
    }

    pub fn add(&mut self, owner: Owner, bytes: u64) {
        self.used += bytes;
        *self.owners.entry(owner).or_default() += bytes;
    }

    pub fn release(&mut self, owner: Owner, bytes: u64) {
        self.used -= bytes;
        match self.used_by(owner) - bytes {
            0 => self.owners.remove(&owner),
            left => self.owners.insert(owner, left),
        };
    }

    /// The last quarter is kept for the small batches that say what was dropped. Of the rest a
    /// job may hold twice what is free, so that noisy jobs stop while there is room for others.
    pub fn lacks_room_for(&self, job: JobId) -> bool {
        let free = (self.limit / 4 * 3).saturating_sub(self.used);
        self.used_by(Some(job)) >= 2 * free
    }
}
