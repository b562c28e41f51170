//! The event log: embedded or Apache Kafka.
