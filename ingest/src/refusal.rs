//! Counts the requests that are turned away.

use metrics::counter;
use tonic::Status;

pub fn refuse(reason: &'static str, status: Status) -> Status {
    counter!("runprint_ingest_refused_requests_total", "reason" => reason).increment(1);
    status
}
