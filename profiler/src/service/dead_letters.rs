//! Records that cannot be used, set aside in a topic of their own for an operator to look at.

use std::{mem, time::SystemTime};

use indexmap::IndexMap;
use metrics::counter;
use prost::Message;
use runprint_eventlog::{Entry, EventLog, LogError, LogRecord, Topic};
use runprint_model::{ProfileId, v1::DeadLetter};
use runprint_store::ReadRecord;

/// Past the largest record that ingest writes, and within the largest that Kafka takes.
const MAX_VALUE_BYTES: usize = 950_000;
const MAX_KEY_BYTES: usize = 1024;

/// Why a record cannot be used.
#[derive(Debug)]
pub struct Poison {
    pub part: &'static str,
    pub detail: String,
}

impl Poison {
    pub fn new(part: &'static str, detail: &(impl ToString + ?Sized)) -> Self {
        let detail = detail.to_string();
        Self { part, detail }
    }
}

/// One partition's, until they are sent.
#[derive(Default)]
pub struct DeadLetters {
    unsent: Vec<LogRecord>,
}

impl DeadLetters {
    pub fn add(&mut self, mut record: ReadRecord, job: Option<ProfileId>, poison: Poison) {
        let Poison { part, detail } = poison;
        let (partition, offset) = (record.partition, record.offset);
        let value_bytes = record.value.len() as u64;
        let profile_id = job.map(|id| id.to_string()).unwrap_or_default();
        count_undecodable(part);
        tracing::warn!(partition, offset, profile_id, part, detail, "a dead letter");
        record.key.truncate(MAX_KEY_BYTES);
        record.value.truncate(MAX_VALUE_BYTES);
        let letter = DeadLetter {
            partition,
            offset,
            part: part.to_owned(),
            detail,
            profile_id,
            set_aside_at: Some(SystemTime::now().into()),
            key: record.key.clone(),
            value: record.value,
            value_bytes,
        };
        let (key, value) = (record.key, letter.encode_to_vec());
        self.unsent.push(LogRecord { key, value });
    }

    /// A failure stops nothing: the gap is in the profile, and the record in the events topic.
    pub async fn send(&mut self, log: &EventLog) {
        let count = self.unsent.len() as u64;
        if count > 0
            && let Err(error) = log
                .append(Topic::DeadLetters, mem::take(&mut self.unsent))
                .await
        {
            counter!("runprint_profiler_dead_letters_unsent_total").increment(count);
            tracing::error!(%error, count, "cannot write to the dead-letters topic");
        }
    }
}

pub fn count_undecodable(part: &'static str) {
    counter!("runprint_profiler_undecodable_total", "part" => part).increment(1);
}

/// The newest `limit` dead letters that `wanted` takes, oldest first and each once. Of each
/// value, at most `value_bytes` are kept.
pub async fn read_dead_letters(
    log: &EventLog,
    limit: usize,
    value_bytes: usize,
    wanted: impl Fn(&DeadLetter) -> bool,
) -> Result<Vec<DeadLetter>, LogError> {
    let end = log.end_offset(Topic::DeadLetters, 0).await?;
    let mut reader = log.read(Topic::DeadLetters, 0, 0)?;
    let (mut letters, mut next) = (IndexMap::new(), 0);
    while next < end {
        for Entry { offset, record } in reader.next().await? {
            next = offset + 1;
            let letter = DeadLetter::decode(record.value.as_slice()).ok();
            let Some(mut letter) = letter.filter(&wanted) else {
                continue;
            };
            letter.value.truncate(value_bytes);
            letter.value.shrink_to_fit();
            let place = (letter.partition, letter.offset);
            letters.shift_remove(&place);
            letters.insert(place, letter);
            letters.drain(..letters.len().saturating_sub(limit));
        }
    }
    Ok(letters.into_values().collect())
}
