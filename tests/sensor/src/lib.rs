//! Runs the real agent on a real kernel, and folds what it sends.

mod bench;
pub mod corpus;
mod describe;
mod imitation;
pub mod incidents;
mod sink;

pub use bench::Bench;
pub use describe::{Describe, head_of};
pub use imitation::Imitation;
pub use runprint_rig::{eventually, rig};

/// Shell that tells the test it has got this far, and waits for [`Bench::resume`].
pub const PAUSE: &str = ": >$RIG/paused; until [ -e $RIG/resume ]; do sleep 0.05; done";

/// Starts a rig with an agent that has these flags, or leaves the test where none can run.
#[macro_export]
macro_rules! bench {
    ($($flag:expr),*) => {
        $crate::Bench::start($crate::rig!(), &[$($flag),*])
    };
}
