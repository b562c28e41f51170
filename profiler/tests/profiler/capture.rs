//! A record is complete only on positive evidence, and otherwise says why it is not.

use runprint_model::v1::{
    Connect, Envelope, Event, Gap, GapKind, JobEnded, JobResult, event::Kind,
};

use crate::events::*;

fn three_batches() -> Vec<Envelope> {
    envelopes(&job([reach(SHELL, "a.test"), reach(SHELL, "b.test")]), 3)
}

#[test]
fn a_whole_job_is_finished_and_complete() {
    let fold = fold(&envelopes(&job([identified(1), identified(2)]), 2));
    let profile = fold.profile();
    assert!(fold.is_finished());
    assert_eq!(gaps(&profile), [""; 0]);
    assert_eq!(profile.id, fold.profile_id().to_string());
    assert_eq!(
        (profile.revision, profile.result()),
        (1, JobResult::Succeeded)
    );
    assert_eq!(
        (fold.run().unwrap().run_id, profile.run.unwrap().run_id),
        (1, 1)
    );
    assert_eq!(profile.recorder.unwrap().agent_version, "1.2.3");
}

#[test]
fn silence_is_not_complete() {
    assert_eq!(gaps(&new_fold().profile()), ["EndNotSeen 1"]);
    let fold = fold(&three_batches()[..2]);
    assert!(!fold.is_finished());
    assert_eq!(gaps(&fold.profile()), ["EndNotSeen 1"]);
}

#[test]
fn a_job_without_its_start_is_not_complete() {
    let profile = fold(&envelopes(&job([])[1..], 3)).profile();
    assert_eq!(gaps(&profile), ["StartedLate 1 the start was not reported"]);
}

#[test]
fn a_missing_batch_is_a_gap_until_it_comes() {
    let batches = three_batches();
    let mut fold = fold(&batches[1..]);
    assert!(!fold.is_finished());
    assert_eq!(gaps(&fold.profile()), ["BatchesMissing 1"]);
    assert_eq!(lines(&fold.profile())[0], "? *bash -> a.test [443]");

    assert!(fold.accept(&batches[0]));
    assert!(!fold.accept(&batches[0]));
    assert!(fold.is_finished());
    assert_eq!(gaps(&fold.profile()), [""; 0]);
    assert_eq!(lines(&fold.profile())[0], "Worker *bash -> a.test [443]");
}

#[test]
fn an_end_needs_a_total_that_matches() {
    for (total, expected) in [
        (0, "BatchesMissing 1 the last one"),
        (3, "BatchesMissing 2"),
    ] {
        let fold = fold([&envelope(1, total, &job([]))]);
        assert!(!fold.is_finished());
        assert_eq!(gaps(&fold.profile()), [expected]);
    }
    let beyond = fold([&envelope(1, 1, &job([])), &envelope(2, 0, &[])]);
    assert_eq!(gaps(&beyond.profile()), ["BatchesMissing 1 the last one"]);
}

#[test]
fn an_undecodable_batch_costs_only_its_own_events() {
    let mut batches = envelopes(&job([reach(SHELL, "a.test"), reach(SHELL, "b.test")]), 1);
    batches[4].payload = vec![0xff; 9];
    let fold = fold(&batches);
    assert!(fold.is_finished());
    assert_eq!(fold.undecodable_batches(), 1);
    assert_eq!(gaps(&fold.profile()), ["UndecodableBatch 1"]);
    assert_eq!(lines(&fold.profile()), ["Worker *bash -> b.test [443]"]);
}

#[test]
fn another_jobs_envelope_is_never_folded_in() {
    let mut foreign = envelope(1, 1, &job([reach(SHELL, "a.test")]));
    foreign.job_id = vec![8; 16];
    let profile = fold([&foreign, &envelope(1, 1, &job([]))]).profile();
    assert_eq!(lines(&profile), [""; 0]);
    assert_eq!(
        gaps(&profile),
        ["UndecodableBatch 1 a record with no valid envelope"]
    );
}

#[test]
fn unknown_events_bad_addresses_and_declared_gaps_are_gaps() {
    let declared = Kind::Gap(Gap {
        kind: GapKind::PacketSocket.into(),
        count: 2,
        detail: "nmap".into(),
    });
    let bad_address = Kind::Connect(Connect::default());
    let mut events = job([declared.clone(), declared, bad_address]);
    events.insert(2, Event::default());
    assert_eq!(
        gaps(&fold(&envelopes(&events, 4)).profile()),
        [
            "UndecodableBatch 1 an invalid address",
            "UnknownEvent 1",
            "PacketSocket 4 nmap"
        ]
    );
}

#[test]
fn the_kernels_counts_are_kept_and_its_losses_are_a_gap() {
    let end = Kind::JobEnded(JobEnded {
        attempted: 10,
        folded: 6,
        lost: 3,
        ..JobEnded::default()
    });
    let profile = profile_of([reach(SHELL, "a.test"), end]);
    assert_eq!(gaps(&profile), ["EventsLost 3"]);
    let capture = profile.capture.unwrap();
    assert_eq!(
        [
            capture.attempted,
            capture.recorded,
            capture.folded,
            capture.lost
        ],
        [10, 1, 6, 3]
    );
}

#[test]
fn attempts_that_no_count_accounts_for_are_a_gap() {
    let end = Kind::JobEnded(JobEnded {
        attempted: 5,
        ..JobEnded::default()
    });
    let mut profile = profile_of([reach(SHELL, "a.test"), end]);
    assert_eq!(
        gaps(&profile),
        ["EventsLost 4 the kernel counted more attempts than were reported"]
    );

    // Nor is a stored profile or a file believed that says otherwise.
    let capture = profile.capture.as_mut().unwrap();
    (capture.complete, capture.gaps) = (true, Vec::new());
    assert!(!runprint_model::capture::is_complete(&profile));
}

#[test]
fn a_second_epoch_has_its_own_numbers_and_is_a_gap() {
    let first = timed(opening().into_iter().chain([reach(SHELL, "a.test")]));
    let first = envelope(1, 0, &first);
    let second = Envelope {
        epoch: 2,
        ..envelope(1, 1, &job([exec(SHELL, "zsh"), reach(SHELL, "b.test")]))
    };
    let profile = fold([&first, &second]).profile();
    assert_eq!(
        lines(&profile),
        [
            "Worker *bash -> a.test [443]",
            "Worker *zsh -> b.test [443]"
        ]
    );
    assert_eq!(profile.associations[1].lineage.as_ref().unwrap().step, 2);
    assert_eq!(profile.steps[1].id, 2);
    assert_eq!(gaps(&profile), ["AgentInterrupted 1"]);
    assert_eq!(fold([&second, &first]).profile(), profile);
}
