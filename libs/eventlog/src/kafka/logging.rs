//! What librdkafka has to say, at a bearable rate.

use std::{
    sync::Mutex,
    time::{Duration, Instant},
};

use rdkafka::{
    ClientContext, config::RDKafkaLogLevel, consumer::ConsumerContext, error::KafkaError,
};

const WARNING_INTERVAL: Duration = Duration::from_secs(5);

/// While a broker is down, every client reports each of its attempts, twice: hundreds of
/// lines a second. One in each interval is a warning, and the rest are for debugging.
pub fn report(problem: &str) {
    static WARNED_AT: Mutex<Option<Instant>> = Mutex::new(None);
    if let Ok(mut warned_at) = WARNED_AT.lock()
        && warned_at.is_none_or(|at| at.elapsed() >= WARNING_INTERVAL)
    {
        *warned_at = Some(Instant::now());
        tracing::warn!(target: "librdkafka", "{problem}");
    } else {
        tracing::debug!(target: "librdkafka", "{problem}");
    }
}

#[derive(Clone, Copy)]
pub struct Logging;

impl ClientContext for Logging {
    fn log(&self, level: RDKafkaLogLevel, _facility: &str, message: &str) {
        match level {
            RDKafkaLogLevel::Notice | RDKafkaLogLevel::Info | RDKafkaLogLevel::Debug => {
                tracing::debug!(target: "librdkafka", "{message}");
            }
            _ => report(message),
        }
    }

    fn error(&self, _error: KafkaError, reason: &str) {
        report(reason);
    }
}

impl ConsumerContext for Logging {}
