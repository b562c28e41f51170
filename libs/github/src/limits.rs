//! One account's standing with GitHub's rate limits.

use std::time::Duration;

use bytes::Bytes;
use http::Response;
use jiff::Timestamp;

const UNANNOUNCED_WAIT: Duration = Duration::from_mins(1);
/// The primary limit's window. A header that asks for more is mistaken.
const LONGEST_WAIT: Duration = Duration::from_hours(1);
/// For a reset that has already passed by our clock.
const SHORTEST_WAIT: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct Throttle {
    until: Timestamp,
    /// Limits in a row that came with no word on how long they last.
    strikes: u32,
}

impl Throttle {
    pub fn blocked_until(&self, now: Timestamp) -> Option<Timestamp> {
        (now < self.until).then_some(self.until)
    }

    /// Takes note of a reply. If it is a refusal for a limit, returns when that ends.
    pub fn observe(&mut self, reply: &Response<Bytes>, now: Timestamp) -> Option<Timestamp> {
        let number = |name| reply.headers().get(name)?.to_str().ok()?.parse().ok();
        let remaining: Option<u32> = number("x-ratelimit-remaining");
        if let Some(remaining) = remaining {
            metrics::gauge!("runprint_github_quota_remaining").set(remaining);
        }
        let reset = number("x-ratelimit-reset").filter(|_| remaining == Some(0));
        let reset = reset.map(|reset| (i64::from(reset) - now.as_second()).max(0).unsigned_abs());
        let retry_after = number("retry-after").map(u64::from);
        let refused = match reply.status().as_u16() {
            429 => true,
            403 => retry_after.or(reset).is_some() || mentions_limit(reply.body()),
            _ => false,
        };
        let wait = match retry_after.filter(|_| refused).or(reset) {
            Some(seconds) => Duration::from_secs(seconds),
            None if refused => {
                self.strikes += 1;
                UNANNOUNCED_WAIT * (1 << (self.strikes - 1).min(6))
            }
            None => {
                // Reads go on succeeding while only writes are limited.
                if now > self.until + UNANNOUNCED_WAIT {
                    self.strikes = 0;
                }
                return None;
            }
        };
        let wait = wait.clamp(SHORTEST_WAIT, LONGEST_WAIT);
        self.until = self.until.max(now + wait);
        refused.then_some(self.until)
    }
}

fn mentions_limit(body: &[u8]) -> bool {
    let text = String::from_utf8_lossy(body).to_lowercase();
    text.contains("rate limit") || text.contains("abuse detection")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn reply(status: u16, headers: &[(&str, &str)]) -> Response<Bytes> {
        let mut reply = Response::builder().status(status);
        for (name, value) in headers {
            reply = reply.header(*name, *value);
        }
        reply.body(Bytes::new()).unwrap()
    }

    #[test]
    fn the_last_request_of_the_quota_succeeds_and_stops_the_next() {
        let mut throttle = Throttle::default();
        let spent = [("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", "900")];
        assert_eq!(throttle.observe(&reply(200, &spent), at(100)), None);
        assert_eq!(throttle.blocked_until(at(899)), Some(at(900)));
        assert_eq!(throttle.blocked_until(at(900)), None);
    }

    #[test]
    fn limits_with_no_stated_end_are_waited_out_ever_longer() {
        let (mut throttle, mut now) = (Throttle::default(), at(0));
        for end in [60, 180, 420] {
            assert_eq!(throttle.observe(&reply(200, &[]), now), None);
            now = throttle.observe(&reply(429, &[]), now).unwrap();
            assert_eq!(now, at(end));
        }
    }

    #[test]
    fn a_missing_permission_is_no_limit() {
        let refusal = reply(403, &[("x-ratelimit-remaining", "4999")]);
        assert_eq!(Throttle::default().observe(&refusal, at(0)), None);
    }
}
