//! Authenticates agents and appends their batches to the event log.
