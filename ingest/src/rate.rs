//! How fast a token, and each agent that uses it, may submit.

use std::{
    collections::HashMap,
    num::NonZeroU64,
    time::{Duration, Instant},
};

use runprint_model::AgentName;

/// How far ahead of its rate a sender may get.
const BURST: Duration = Duration::from_secs(10);
const FIRST_SWEEP: usize = 1024;

/// In bytes a second of expanded payload, since that is what the profiler pays for.
#[derive(Debug, Clone, Copy)]
pub struct Rates {
    pub token: NonZeroU64,
    /// Lower, so that one host cannot use up a fleet's token.
    pub agent: NonZeroU64,
}

impl Default for Rates {
    fn default() -> Self {
        Self {
            token: const { NonZeroU64::new(64 << 20).unwrap() },
            agent: const { NonZeroU64::new(16 << 20).unwrap() },
        }
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct TooFast {
    /// `agent` or `token`.
    pub who: &'static str,
    pub wait: Duration,
}

/// A token's name, alone or with one of its agents.
type Sender = (String, Option<AgentName>);

pub struct Limiter {
    rates: Rates,
    /// When each sender's rate will have paid for all that it has sent.
    paid_at: HashMap<Sender, Instant>,
    sweep_at: usize,
}

impl Limiter {
    pub fn new(rates: Rates) -> Self {
        Self {
            rates,
            paid_at: HashMap::new(),
            sweep_at: FIRST_SWEEP,
        }
    }

    /// A request is paid for afterwards, so none is too large ever to pass. A refusal is free.
    pub fn charge(
        &mut self,
        token: &str,
        agent: &AgentName,
        bytes: u64,
        now: Instant,
    ) -> Result<(), TooFast> {
        let sender = |agent| (token.to_owned(), agent);
        let senders = [
            ("agent", sender(Some(agent.clone())), self.rates.agent),
            ("token", sender(None), self.rates.token),
        ];
        for (who, sender, _) in &senders {
            let owed = self.paid_at.get(sender).map(|at| *at - now);
            let wait = owed.unwrap_or_default().saturating_sub(BURST);
            if !wait.is_zero() {
                return Err(TooFast { who, wait });
            }
        }
        for (_, sender, rate) in senders {
            let cost = Duration::from_nanos(bytes.saturating_mul(1_000_000_000) / rate);
            let paid_at = self.paid_at.entry(sender).or_insert(now);
            *paid_at = now.max(*paid_at) + cost;
        }
        if self.paid_at.len() >= self.sweep_at {
            self.paid_at.retain(|_, paid_at| *paid_at > now);
            self.sweep_at = FIRST_SWEEP.max(self.paid_at.len() * 2);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    fn limiter() -> Limiter {
        Limiter::new(Rates {
            token: 400.try_into().unwrap(),
            agent: 100.try_into().unwrap(),
        })
    }

    #[test]
    fn a_noisy_agent_waits_and_its_neighbours_do_not() {
        let (mut limiter, start) = (limiter(), Instant::now());
        let mut charge = |token, agent: &str, bytes, after| {
            limiter.charge(token, &agent.parse().unwrap(), bytes, start + after)
        };
        let too_fast = |who, seconds| {
            let wait = SECOND * seconds;
            Err(TooFast { who, wait })
        };
        let at_once = Duration::ZERO;
        assert_eq!(charge("vms", "noisy", 1300, at_once), Ok(()));
        assert_eq!(charge("vms", "noisy", 1, at_once), too_fast("agent", 3));
        assert_eq!(charge("vms", "quiet", 100, at_once), Ok(()));
        assert_eq!(charge("pods", "noisy", 100, at_once), Ok(()));

        assert_eq!(charge("vms", "renamed", 3400, at_once), Ok(()));
        assert_eq!(charge("vms", "again", 1, at_once), too_fast("token", 2));
        assert_eq!(charge("pods", "noisy", 100, at_once), Ok(()));
        assert_eq!(charge("vms", "noisy", 1, SECOND * 3), Ok(()));
    }

    #[test]
    fn agents_that_owe_nothing_are_forgotten() {
        let (mut limiter, start) = (limiter(), Instant::now());
        for number in 0..5000 {
            let agent = format!("vm-{number}").parse().unwrap();
            let charged = limiter.charge("vms", &agent, 100, start + SECOND * number);
            assert_eq!(charged, Ok(()));
        }
        assert!(limiter.paid_at.len() <= FIRST_SWEEP);
    }
}
