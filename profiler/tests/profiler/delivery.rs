//! The same events give the same profile, however they travel and wherever a crash falls.

use proptest::{collection::vec, prelude::*, sample::select};
use runprint_model::v1::{
    NameSource::{self, JobLookup, ProxyRequest, TlsSni, TrustedProxy, Unspecified},
    Origin,
    event::Kind,
};
use runprint_profiler::{JobFold, RestoreError};

use crate::events::*;

/// Few numbers and names, so that events meet, in orders that no agent would send too.
fn any_event() -> impl Strategy<Value = Kind> {
    let name = select(&["a.test", "b.test", "node", ""][..]);
    let to = select(&["198.51.100.1", "127.0.0.1", "2001:db8::1"][..]);
    let backings = [Unspecified, JobLookup, TrustedProxy];
    (0..12, 0..8u32, 0..8u32, name, to).prop_map(move |(kind, process, other, name, to)| {
        let origin = Origin::try_from(other.cast_signed()).unwrap_or_default();
        let backing: NameSource = backings[other as usize % 3];
        match kind {
            0 => fork(process, other),
            1 => begin_step(process, ROOT, other),
            2 => exec(process, name),
            3 => postinstall(process, name),
            4 => exit(process),
            5 => adopt(process, other / 2, name, origin),
            6 => name_step(other, name, process % 2 == 0),
            7 => look_up(process, name, &[to]),
            8 => claim(to, 443, name, TlsSni, backing),
            9 => claim(to, 443, name, ProxyRequest, backing),
            _ => connect(process, to, 443 + other / 6, &[name]),
        }
    })
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn batching_order_repeats_and_restarts_change_nothing(
        body in vec(any_event(), 0..60),
        size in 1..12usize,
        ranks in vec(any::<u8>(), 140),
        restart_every in 1..9usize,
    ) {
        let expected = profile_of(body.clone());
        let batches = envelopes(&job(body), size);
        let mut deliveries: Vec<_> = ranks.iter().zip(batches.iter().chain(&batches)).collect();
        deliveries.sort_by_key(|(rank, _)| **rank);

        let mut fold = new_fold();
        let mut news = 0;
        for (index, (_, envelope)) in deliveries.into_iter().enumerate() {
            prop_assert_eq!(fold.is_finished(), news == batches.len());
            news += usize::from(fold.accept(envelope));
            if index % restart_every == 0 {
                let before = fold.profile();
                prop_assert_eq!(gaps(&before).is_empty(), news == batches.len());
                fold = JobFold::restore(&fold.checkpoint()).unwrap();
                prop_assert_eq!(fold.profile(), before);
            }
        }
        prop_assert_eq!(news, batches.len());
        prop_assert_eq!(fold.profile(), expected);
    }

    #[test]
    fn a_damaged_checkpoint_is_refused_or_usable(
        body in vec(any_event(), 0..30),
        damage in vec((any::<prop::sample::Index>(), any::<u8>()), 1..3),
    ) {
        let batches = envelopes(&job(body), 9);
        let mut checkpoint = fold(&batches[..batches.len() - 1]).checkpoint();
        for (position, byte) in damage {
            *position.get_mut(&mut checkpoint) = byte;
        }
        if let Ok(mut restored) = JobFold::restore(&checkpoint) {
            restored.accept(&batches[batches.len() - 1]);
            prop_assert_eq!(restored.profile().id, restored.profile_id().to_string());
        }
    }
}

#[test]
fn a_checkpoint_of_a_later_version_is_refused() {
    let error = JobFold::restore(&[0x08, 5, 0x10, 1]).unwrap_err();
    assert!(matches!(error, RestoreError::Newer(5)), "{error}");
}

/// The file was written by the first release, and must be read by every later one.
#[test]
fn a_stored_checkpoint_of_version_2_goes_on_where_it_stopped() {
    let batches = envelopes(
        &job([
            identified(5),
            name_step(1, "Install", false),
            fork(3, SHELL),
            postinstall(3, "left-pad"),
            look_up(3, "unused.test", &["2001:db8::1"]),
            connect(SHELL, "127.0.0.1", 3128, &["localhost"]),
            claim("127.0.0.1", 3128, "a.test", ProxyRequest, TrustedProxy),
            reach(3, "b.test"),
            fork(4, 3),
        ]),
        1,
    );
    let mut restored = JobFold::restore(include_bytes!("checkpoint-v2.bin")).unwrap();
    let news = batches.iter().filter(|batch| restored.accept(batch));
    let sequences: Vec<_> = news.map(|batch| batch.sequence).collect();
    assert_eq!(sequences, [12, 14, 15, 16]);
    assert_eq!(restored.profile(), fold(&batches).profile());
}
