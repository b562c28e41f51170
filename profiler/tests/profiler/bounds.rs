//! Past a limit comes a declared gap, and what fitted stays.

use runprint_model::v1::{Envelope, Gap, event::Kind};
use runprint_profiler::{JobFold, limits};

use crate::events::*;

fn count(limit: usize) -> u32 {
    limit.try_into().unwrap()
}

#[test]
fn a_process_past_the_limit_still_has_its_traffic_recorded() {
    let late = count(limits::PROCESSES) + 1;
    let profile = profile_of([fork(late, SHELL), reach(late, "a.test")]);
    assert_eq!(lines(&profile), ["? -> a.test [443]"]);
    assert_eq!(gaps(&profile), ["LimitReached 1 processes"]);
}

#[test]
fn too_deep_a_tree_keeps_its_top_and_the_process_that_acts() {
    let last = count(limits::DEPTH) + 2;
    let chain = (3..=last).flat_map(|n| [fork(n, n - 1), exec(n, format!("p{n}"))]);
    let profile = profile_of(chain.chain([reach(last - 2, "a.test"), reach(last, "b.test")]));
    assert_eq!(gaps(&profile), ["LimitReached 2 depth of the process tree"]);
    let [fits, cut] = [0, 1].map(|index| profile.associations[index].lineage.clone().unwrap());
    assert!(fits.recorded && !cut.recorded);
    assert_eq!(
        [fits.ancestry.len(), cut.ancestry.len()],
        [limits::DEPTH; 2]
    );
    assert_eq!(cut.ancestry[0], "Worker");
    assert_eq!(cut.ancestry[limits::DEPTH - 1], format!("p{last}"));
}

#[test]
fn associations_are_bounded() {
    let scan = (0..count(limits::CONTACTS) + 5).map(|port| connect(SHELL, "::2", port, &[]));
    let profile = profile_of(scan);
    assert_eq!(profile.associations[0].remote_ports.len(), limits::CONTACTS);
    assert_eq!(gaps(&profile), ["LimitReached 5 associations"]);
}

#[test]
fn lookups_are_bounded() {
    let tunnel = (0..=limits::LOOKUPS).map(|n| look_up(SHELL, &format!("{n}.test"), &[]));
    let profile = profile_of(tunnel);
    assert_eq!(profile.lookups.len(), limits::LOOKUPS);
    assert_eq!(gaps(&profile), ["LimitReached 1 lookups"]);
}

#[test]
fn steps_names_and_gaps_are_bounded() {
    let profile = profile_of([begin_step(3, ROOT, u32::MAX), exec(SHELL, [b'x'; 5000])]);
    assert_eq!(profile.steps[0].programs[1].len(), limits::TEXT_BYTES);
    assert_eq!(
        gaps(&profile),
        ["LimitReached 1 length of a name", "LimitReached 1 steps"]
    );

    let declared = |n: usize| Gap {
        detail: n.to_string(),
        ..Gap::default()
    };
    let found = gaps(&profile_of(
        (0..limits::GAPS + 9).map(declared).map(Kind::Gap),
    ));
    assert_eq!(found.len(), limits::GAPS + 1);
    assert_eq!(found[limits::GAPS], "LimitReached 9 gaps");
}

#[test]
fn a_missing_batch_is_given_up_when_too_many_wait_for_it() {
    let filler = std::iter::repeat_n(reach(SHELL, "a.test"), limits::WAITING_BATCHES);
    let mut batches = envelopes(&job(filler), 1);
    batches.remove(4);
    let fold = fold(&batches);
    assert!(fold.is_finished());
    assert_eq!(
        gaps(&fold.profile()),
        [
            "BatchesMissing 1",
            "LimitReached 1 batches waiting for an earlier one"
        ]
    );
}

#[test]
fn epochs_are_bounded() {
    let restart = |epoch| Envelope {
        epoch,
        ..envelope(1, 1, &job([]))
    };
    let batches: Vec<_> = (0..=limits::EPOCHS as u64).map(restart).collect();
    assert_eq!(
        gaps(&fold(&batches).profile()),
        ["AgentInterrupted 15", "LimitReached 1 epochs"]
    );
}

#[test]
fn like_processes_cost_a_few_bytes_each() {
    let build = (3..20_003).flat_map(|n| [fork(n, SHELL), exec(n, "cc"), exit(n)]);
    let fold = fold(&envelopes(&job(build), 1000));
    assert_eq!(gaps(&fold.profile()), [""; 0]);
    assert!(fold.checkpoint().len() < 20_000 * 4);
    assert!((20_000..20_000 * 5).contains(&fold.memory_bytes()));
}

#[test]
fn a_huge_process_number_costs_no_more_than_a_small_one() {
    let huge = count(limits::PROCESSES);
    let body = [fork(huge, SHELL), exec(huge, "cc"), reach(huge, "a.test")];
    let fold = fold(&envelopes(&job(body), 1000));
    assert_eq!(lines(&fold.profile()).len(), 1);
    assert_eq!(gaps(&fold.profile()), [""; 0]);
    assert!(fold.memory_bytes() < 8192 && fold.checkpoint().len() < 2048);
}

#[test]
fn scattered_process_numbers_are_bounded_by_their_memory() {
    let scattered = (1..100_000).flat_map(|n| [fork(n * 128, SHELL), exit(n * 128)]);
    let fold = fold(&envelopes(&job(scattered), 1000));
    assert!(fold.memory_bytes() < limits::PROCESS_TABLE_BYTES + 8192);
    let found = gaps(&fold.profile());
    assert!(
        matches!(&found[..], [gap] if gap.ends_with(" processes")),
        "{found:?}"
    );
}

#[test]
fn a_process_that_exited_long_ago_keeps_its_lineage_across_a_restart() {
    let build = (3..1000).flat_map(|n| [fork(n, SHELL), exec(n, format!("p{n}")), exit(n)]);
    let late = [
        reach(200, "a.test"),
        exec(300, "again"),
        reach(301, "b.test"),
    ];
    let batches = envelopes(&job(build.chain(late)), 1);
    let (early, late) = batches.split_at(2900);
    let mut restored = JobFold::restore(&fold(early).checkpoint()).unwrap();
    assert!(late.iter().all(|batch| restored.accept(batch)));
    let profile = restored.profile();
    assert_eq!(profile, fold(&batches).profile());
    let contacts = profile.associations.iter().flat_map(|found| &found.lineage);
    let programs: Vec<_> = contacts
        .chain(&profile.survivors)
        .map(|lineage| lineage.ancestry.last().unwrap())
        .collect();
    assert_eq!(programs, ["p200", "p301", "again"]);
}

#[test]
fn the_ancestries_of_a_profile_are_bounded_together() {
    let last = count(limits::DEPTH);
    let chain = (3..=last).flat_map(|n| [fork(n, n - 1), exec(n, [b'x'; limits::TEXT_BYTES])]);
    let scan = (0..600).map(|n| reach(last, &format!("{n}.test")));
    let profile = profile_of(chain.chain(scan).chain((3..=last).map(exit)));
    assert_eq!(profile.associations.len(), 600);
    let cut = profile.associations[599].lineage.as_ref().unwrap();
    assert_eq!(
        (cut.ancestry.len(), cut.attributed, cut.recorded),
        (1, 1, false)
    );
    assert_eq!(gaps(&profile), ["LimitReached 92 size of all ancestries"]);
}

#[test]
fn scripts_and_survivors_are_bounded() {
    let scripts =
        (3..count(limits::INSTALL_SCRIPTS) + 4).flat_map(|n| [fork(n, SHELL), postinstall(n, "a")]);
    let profile = profile_of(scripts);
    assert_eq!(profile.install_scripts.len(), limits::INSTALL_SCRIPTS);
    assert_eq!(profile.survivors.len(), limits::SURVIVORS);
    assert_eq!(
        gaps(&profile),
        [
            "LimitReached 1 install scripts",
            "LimitReached 10001 survivors"
        ]
    );
}
