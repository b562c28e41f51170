//! Answers that are believed for a while, and asked for only once at a time.

use std::{
    collections::HashMap,
    hash::Hash,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use tokio::{sync::OnceCell, time::Instant};

const MAX_ENTRIES: usize = 20_000;
/// A failure is kept too, so that visitors do not each wait for one.
const FAILURE_LIFE: Duration = Duration::from_secs(5);

/// The answer, or `None` for a failure, and when it runs out.
type Slot<V> = Arc<OnceCell<(Option<V>, Instant)>>;

pub struct Cache<K, V> {
    life: Duration,
    slots: Mutex<HashMap<K, Slot<V>>>,
}

impl<K: Eq + Hash, V: Clone> Cache<K, V> {
    pub fn new(life: Duration) -> Self {
        let slots = Mutex::default();
        Self { life, slots }
    }

    /// An answer that has run out is never used, not even when `ask` fails.
    pub async fn get(&self, key: K, ask: impl Future<Output = Option<V>>) -> Option<V> {
        let fill = || async {
            let asked = Instant::now();
            let answer = ask.await;
            let end = match answer {
                Some(_) => asked + self.life,
                None => Instant::now() + self.life.min(FAILURE_LIFE),
            };
            (answer, end)
        };
        self.slot(key).get_or_init(fill).await.0.clone()
    }

    fn slot(&self, key: K) -> Slot<V> {
        let is_live = |slot: &Slot<V>| slot.get().is_none_or(|(_, end)| Instant::now() < *end);
        let mut slots = self.slots.lock().unwrap_or_else(PoisonError::into_inner);
        if slots.len() >= MAX_ENTRIES {
            slots.clear();
        }
        let slot = slots.entry(key).or_default();
        if !is_live(slot) {
            *slot = Slot::default();
        }
        Arc::clone(slot)
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::{advance, sleep};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn an_answer_lasts_its_time_and_a_failure_less() {
        let cache = Cache::new(Duration::from_mins(1));
        let slowly = async {
            sleep(Duration::from_secs(1)).await;
            Some(1)
        };
        let both = tokio::join!(cache.get((), slowly), cache.get((), async { Some(2) }));
        assert_eq!(both, (Some(1), Some(1)));
        advance(Duration::from_secs(58)).await;
        assert_eq!(cache.get((), async { Some(3) }).await, Some(1));
        advance(Duration::from_secs(1)).await;
        assert_eq!(cache.get((), async { None }).await, None);
        assert_eq!(cache.get((), async { Some(4) }).await, None);
        advance(FAILURE_LIFE).await;
        assert_eq!(cache.get((), async { Some(5) }).await, Some(5));
    }
}
