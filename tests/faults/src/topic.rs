//! The events topic, as an operator's own Kafka tools reach it.

use std::time::Duration;

use rdkafka::{
    ClientConfig,
    admin::{AdminClient, AdminOptions, NewPartitions},
    client::DefaultClientContext,
};

pub const EVENTS_TOPIC: &str = "runprint.events";

/// Raises the number of partitions to `count`.
pub fn add_partitions(brokers: &str, count: usize) {
    let admin = ClientConfig::new()
        .set("bootstrap.servers", brokers)
        .create();
    let admin: AdminClient<DefaultClientContext> = admin.expect("make a Kafka client");
    let options = AdminOptions::new().request_timeout(Some(Duration::from_secs(10)));
    // The brokers refuse while one of them is still away, and an answer may be lost.
    runprint_rig::eventually("more partitions", || {
        let wanted = [NewPartitions::new(EVENTS_TOPIC, count)];
        let _ = futures::executor::block_on(admin.create_partitions(&wanted, &options));
        let found = (admin.inner()).fetch_metadata(Some(EVENTS_TOPIC), Duration::from_secs(10));
        (found.ok()?.topics()[0].partitions().len() == count).then_some(())
    });
}
