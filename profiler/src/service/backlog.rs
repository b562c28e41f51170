//! Records that have been read and not yet folded, in a queue for each job. Jobs take turns,
//! so that one with much to fold does not hold up those behind it in the log.

use std::collections::{HashMap, VecDeque};

use runprint_eventlog::Entry;
use runprint_model::{AgentName, JobId, ProfileId, record_key};
use runprint_store::Position;

use super::feed;

/// How far a partition is read past a job that is behind.
const READ_AHEAD_BYTES: usize = 16 << 20;
/// What holding a record costs besides its value.
const RECORD_BYTES: usize = 256;

pub struct Queued {
    /// Where to resume so that it is read again.
    pub before: Position,
    pub entry: Entry,
}

/// One job's records, oldest first.
pub struct Queue {
    pub id: ProfileId,
    pub agent: AgentName,
    pub job: JobId,
    pub records: VecDeque<Queued>,
    /// As the backlog last counted them.
    bytes: usize,
}

pub struct Backlog {
    queues: HashMap<ProfileId, Queue>,
    turns: VecDeque<ProfileId>,
    bytes: usize,
    read: Position,
}

fn cost(entry: &Entry) -> usize {
    entry.record.value.len() + RECORD_BYTES
}

impl Backlog {
    pub fn new(start: Position) -> Self {
        Self {
            queues: HashMap::new(),
            turns: VecDeque::new(),
            bytes: 0,
            read: start,
        }
    }

    pub fn jobs(&self) -> usize {
        self.turns.len()
    }

    pub fn records(&self) -> usize {
        self.queues.values().map(|queue| queue.records.len()).sum()
    }

    pub fn has_room(&self) -> bool {
        self.bytes < READ_AHEAD_BYTES
    }

    pub fn has(&self, id: ProfileId) -> bool {
        self.queues.contains_key(&id)
    }

    /// Past the last record that was read.
    pub fn read(&self) -> Position {
        self.read
    }

    /// The position before each job's oldest record.
    pub fn starts(&self) -> impl Iterator<Item = Position> {
        let queues = self.queues.values();
        queues.filter_map(|queue| Some(queue.records.front()?.before))
    }

    /// Gives the entry back if its key names no job.
    pub fn push(&mut self, entry: Entry) -> Result<(), Entry> {
        let before = std::mem::replace(&mut self.read, feed::after(&entry));
        let Some((agent, job)) = record_key::decode(&entry.record.key) else {
            return Err(entry);
        };
        let id = ProfileId::derive(&agent, job);
        let queue = self.queues.entry(id).or_insert_with(|| {
            self.turns.push_back(id);
            Queue {
                id,
                agent,
                job,
                records: VecDeque::new(),
                bytes: 0,
            }
        });
        queue.bytes += cost(&entry);
        self.bytes += cost(&entry);
        queue.records.push_back(Queued { before, entry });
        Ok(())
    }

    /// Hand what is left of it to [`Self::end_turn`] before any other call.
    pub fn begin_turn(&mut self) -> Option<Queue> {
        let queue = self.queues.remove(&self.turns.pop_front()?)?;
        self.bytes -= queue.bytes;
        Some(queue)
    }

    pub fn end_turn(&mut self, mut queue: Queue) {
        if !queue.records.is_empty() {
            queue.bytes = queue.records.iter().map(|left| cost(&left.entry)).sum();
            self.bytes += queue.bytes;
            self.turns.push_back(queue.id);
            self.queues.insert(queue.id, queue);
        }
    }
}
