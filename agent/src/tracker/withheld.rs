//! What is left of a job's events while the spool has no room for it.

use metrics::counter;
use runprint_model::v1::{Event, Gap, GapKind, event::Kind};
use serde::{Deserialize, Serialize};

/// Gaps that wait for the job's next batch, as (kind, detail, count). A batch for each would let
/// a noisy job use up the room that others need to say that they ran.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Withheld(Vec<(i32, String, u64)>);

impl Withheld {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Leaves in `events` only the job's start, identity and end.
    pub fn take_from(&mut self, events: &mut Vec<Event>) {
        let mut dropped = 0;
        events.retain(|event| {
            match &event.kind {
                Some(Kind::JobStarted(_) | Kind::JobIdentified(_) | Kind::JobEnded(_)) => {
                    return true;
                }
                Some(Kind::Gap(gap)) => self.add(gap.kind, &gap.detail, gap.count),
                _ => dropped += 1,
            }
            false
        });
        if dropped > 0 {
            let kind = GapKind::SpoolFull;
            counter!("runprint_agent_gaps_total", "kind" => kind.as_str_name()).increment(dropped);
            self.add(kind.into(), "", dropped);
        }
    }

    /// Details are the agent's own fixed texts, so the list stays short.
    fn add(&mut self, kind: i32, detail: &str, count: u64) {
        let mut gaps = self.0.iter_mut();
        match gaps.find(|gap| gap.0 == kind && gap.1 == detail) {
            Some(gap) => gap.2 += count,
            None => self.0.push((kind, detail.to_owned(), count)),
        }
    }

    /// The gaps, and then `events`.
    pub fn before(&self, mut events: Vec<Event>) -> Vec<Event> {
        let elapsed_ms = events.first().map_or(0, |event| event.elapsed_ms);
        let gaps = self.0.iter().cloned().map(|(kind, detail, count)| Event {
            elapsed_ms,
            kind: Some(Kind::Gap(Gap {
                kind,
                count,
                detail,
            })),
        });
        events.splice(..0, gaps);
        events
    }
}
