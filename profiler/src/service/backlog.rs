//! Records that have been read and not yet folded, in a queue for each job. Jobs take turns,
//! so that one with much to fold does not hold up those behind it in the log.

use std::collections::{HashMap, VecDeque};

use runprint_eventlog::{Entry, LogRecord};
use runprint_model::{ProfileId, record_key};
use runprint_store::{Position, ReadRecord};

use super::feed;

/// How far a partition is read past a job that is behind.
const READ_AHEAD_BYTES: usize = 16 << 20;
/// What holding a record costs besides its value.
const RECORD_BYTES: usize = 256;

/// One job's records, oldest first, each with where to resume so that it is read again.
pub type Queue = VecDeque<(Position, ReadRecord)>;

pub struct Backlog {
    queues: HashMap<ProfileId, Queue>,
    turns: VecDeque<ProfileId>,
    bytes: usize,
    read: Position,
}

fn cost((_, record): &(Position, ReadRecord)) -> usize {
    record.value.len() + RECORD_BYTES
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
        queues.filter_map(|queue| Some(queue.front()?.0))
    }

    /// Gives the record back if its key names no job.
    pub fn push(&mut self, partition: u32, entry: Entry) -> Result<(), ReadRecord> {
        let before = std::mem::replace(&mut self.read, feed::after(&entry));
        let (offset, LogRecord { key, value }) = (entry.offset, entry.record);
        let record = ReadRecord {
            partition,
            offset,
            key,
            value,
        };
        let Some((agent, job)) = record_key::decode(&record.key) else {
            return Err(record);
        };
        let id = ProfileId::derive(&agent, job);
        let queue = self.queues.entry(id).or_insert_with(|| {
            self.turns.push_back(id);
            Queue::new()
        });
        self.bytes += cost(queue.push_back_mut((before, record)));
        Ok(())
    }

    /// Hand what is left of it to [`Self::end_turn`] before any other call.
    pub fn begin_turn(&mut self) -> Option<(ProfileId, Queue)> {
        let (id, queue) = self.queues.remove_entry(&self.turns.pop_front()?)?;
        self.bytes -= queue.iter().map(cost).sum::<usize>();
        Some((id, queue))
    }

    pub fn end_turn(&mut self, id: ProfileId, queue: Queue) {
        if !queue.is_empty() {
            self.bytes += queue.iter().map(cost).sum::<usize>();
            self.turns.push_back(id);
            self.queues.insert(id, queue);
        }
    }
}
