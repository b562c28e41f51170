//! Authenticates agents, enforces limits, and appends to the event log.
//! It stores nothing of its own and expands no payload.

mod door;
mod envelopes;
mod oidc;
mod rate;
mod refusal;
mod room;
mod service;
mod token;

pub use door::routes;
pub use oidc::{Oidc, OidcSettings};
pub use rate::Rates;
pub use token::{AgentToken, Agents};
