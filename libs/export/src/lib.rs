//! Sends alerts to webhooks, and alerts and activities to an OpenTelemetry collector. Each outlet
//! gets everything at least once and in order, and only the operator names one.

mod endpoint;
mod exporter;
mod otlp;
mod webhook;

pub use endpoint::{Endpoint, InvalidEndpoint, SendError};
pub use exporter::{Exporter, Outlet};
