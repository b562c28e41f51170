//! The promises about events, profiles and comments, checked.

use std::collections::BTreeSet;

use runprint_model::{
    ProfileId, batch,
    v1::{Association, GapKind, Lineage, Profile, Run, Script, event::Kind},
    wire,
};
use runprint_render::stated::{self, StatedComment};
use runprint_sensor_tests::Describe;

use crate::{
    jobs::{HEADS, job_name, own_address, own_host},
    outcome::Outcome,
    tap::fold,
};

const GAPS_OF_A_KILLED_AGENT: [GapKind; 5] = [
    GapKind::StartedLate,
    GapKind::AgentInterrupted,
    GapKind::EndNotSeen,
    GapKind::IdentityUnknown,
    GapKind::BatchesMissing,
];

/// What is wrong with `outcome`. An undisturbed run is judged against itself.
pub fn violations(outcome: &Outcome, undisturbed: &Outcome) -> Vec<String> {
    let mut found = acknowledged_events_are_in_one_profile(outcome);
    found.extend(crate::alerts::violations(outcome));
    for number in 0..outcome.workload.jobs() {
        let wrong = check_profile(outcome, undisturbed, number).err();
        found.extend(wrong.map(|wrong| format!("profiles: job {number} {wrong}")));
    }
    for pull in 0..outcome.workload.pulls {
        let wrong = check_comment(outcome, undisturbed, pull).err();
        found.extend(wrong.map(|wrong| format!("comments: pull request {pull} {wrong}")));
    }
    found
}

fn ensure(holds: bool, otherwise: impl FnOnce() -> String) -> Result<(), String> {
    holds.then_some(()).ok_or_else(otherwise)
}

fn acknowledged_events_are_in_one_profile(outcome: &Outcome) -> Vec<String> {
    let (ledger, mut found) = (&outcome.ledger, Vec::new());
    let id = |(agent, job): &(_, _)| ProfileId::derive(agent, *job).to_string();
    if outcome.batches_in_spools > 0 {
        found.push(format!(
            "{} batches are in spools",
            outcome.batches_in_spools
        ));
    }
    let offered: BTreeSet<_> = ledger.offered.keys().map(id).collect();
    let strangers = outcome.profiles.keys().filter(|id| !offered.contains(*id));
    found.extend(strangers.map(|id| format!("no agent sent {id}")));

    let own_addresses: BTreeSet<_> = (0..outcome.workload.jobs()).map(own_address).collect();
    for (job, batches) in &ledger.acknowledged {
        let id = id(job);
        let Some(stored) = outcome.profiles.get(&id) else {
            found.push(format!("{id} was acknowledged and has no profile"));
            continue;
        };
        let expected = Profile {
            revision: stored.revision,
            ..fold(job, batches)
        };
        // If an agent died with the only copy of a batch in flight, the log may have it or not.
        if ledger.offered[job] == *batches && *stored != expected {
            let (has, should) = (stored.gaps(), expected.gaps());
            found.push(format!(
                "{id} is not what its acknowledged batches make; gaps {has:?}, not {should:?}"
            ));
        }
        // And without the product's fold: only one job ever reaches such an address.
        let events = batches.values().map(|it| batch::open(it).expect("a batch"));
        for event in events.flat_map(|batch| batch.events) {
            let Some(Kind::Connect(connect)) = event.kind else {
                continue;
            };
            let address = wire::address_from_bytes(&connect.address).expect("an address");
            let address = address.to_string();
            let is_it = |to: &Association| {
                to.remote_address == address && to.remote_ports.contains(&connect.port)
            };
            let holders = outcome.profiles.values();
            let holders = holders.filter(|profile| profile.associations.iter().any(is_it));
            let mut holders = holders.map(|profile| &profile.id);
            let is_right = if own_addresses.contains(&address) {
                holders.eq([&id])
            } else {
                holders.any(|holder| *holder == id)
            };
            if !is_right {
                found.push(format!("{id}'s contact with {address} is not in it alone"));
            }
        }
    }
    found.iter().map(|it| format!("events: {it}")).collect()
}

fn check_profile(outcome: &Outcome, undisturbed: &Outcome, number: usize) -> Result<(), String> {
    let is_excused = outcome.register.excused.contains(&number);
    let (profile, reference) = match (
        &outcome.profiles_of(number)[..],
        &undisturbed.profiles_of(number)[..],
    ) {
        ([], _) if is_excused => return Ok(()),
        ([profile], [reference]) => (*profile, *reference),
        (profiles, _) => return Err(format!("has {} profiles", profiles.len())),
    };
    let gaps = profile.capture.iter().flat_map(|capture| &capture.gaps);
    if is_excused && !outcome.is_complete(number) {
        let mut kinds = gaps.map(runprint_model::v1::Gap::kind);
        return ensure(
            kinds.all(|kind| GAPS_OF_A_KILLED_AGENT.contains(&kind))
                && contacts(profile).is_subset(&contacts(reference)),
            || format!("has {:?} and {:?}", profile.gaps(), profile.destinations()),
        );
    }
    ensure(outcome.is_complete(number), || {
        format!("is incomplete though its agent lived: {:?}", profile.gaps())
    })?;
    let reached = profile.destinations().concat();
    ensure(reached.contains(&own_host(number)), || {
        format!("lacks its own host: {reached}")
    })?;
    let (profile, reference) = (comparable(profile), comparable(reference));
    ensure(profile == reference, || {
        format!("differs from the undisturbed run:\n{profile:?}\n{reference:?}")
    })
}

fn contacts(profile: &Profile) -> BTreeSet<(&str, &str, u32)> {
    let mut contacts = BTreeSet::new();
    for to in &profile.associations {
        let ports = to.remote_ports.iter();
        contacts.extend(ports.map(|port| (&*to.remote_address, &*to.protocol, *port)));
    }
    contacts
}

/// Without what differs between any two runs: ids, times, pids, folders, and counts that a retried
/// lookup would raise.
fn comparable(profile: &Profile) -> Profile {
    let leave_folder = |script: &mut Script| {
        script.path.drain(..script.path.rfind('/').unwrap_or(0));
    };
    let forget_place = |lineage: &mut Option<Lineage>| {
        for lineage in lineage.iter_mut() {
            lineage.pid = 0;
            lineage.script.iter_mut().for_each(leave_folder);
        }
    };
    let mut profile = Profile {
        id: String::new(),
        revision: 0,
        started_at: None,
        ended_at: None,
        capture: None,
        run: profile.run.clone().map(|run| Run {
            server_url: String::new(),
            run_id: 0,
            github_job_id: 0,
            commit_sha: String::new(),
            checkout_sha: String::new(),
            ..run
        }),
        ..profile.clone()
    };
    for step in &mut profile.steps {
        (step.started_at, step.ended_at) = (None, None);
    }
    for to in &mut profile.associations {
        forget_place(&mut to.lineage);
        (to.flow_id, to.first_contact_at) = (0, None);
    }
    for lookup in &mut profile.lookups {
        forget_place(&mut lookup.lineage);
        lookup.first_asked_at = None;
    }
    (profile.associations).sort_by_cached_key(|to| format!("{to:?}"));
    profile
}

/// The facts of the pull request's one comment, with its commits by their place in its history.
fn comment(outcome: &Outcome, pull: usize) -> Result<StatedComment, String> {
    let [body] = &outcome.comments[pull][..] else {
        return Err(format!("has {} comments", outcome.comments[pull].len()));
    };
    let mut facts = stated::parse(body.as_bytes()).map_err(|error| error.to_string())?;
    let heads = &outcome.register.heads[&pull];
    let commit = facts.commit.take().map(|commit| commit.to_string());
    ensure(!facts.pending && commit.as_ref() == heads.last(), || {
        format!("is pending, or about {commit:?}")
    })?;
    let place = |short: &mut String| {
        *short = format!(
            "{:?}",
            heads.iter().position(|head| head.starts_with(&**short))
        );
    };
    place(&mut facts.short_commit);
    facts.recorded_at = None;
    (facts.comparison.iter_mut()).for_each(|comparison| place(&mut comparison.since));
    for job in &mut facts.jobs {
        job.run_url = None;
        job.baseline.iter_mut().for_each(place);
    }
    Ok(facts)
}

fn check_comment(outcome: &Outcome, undisturbed: &Outcome, pull: usize) -> Result<(), String> {
    let (facts, reference) = (comment(outcome, pull)?, comment(undisturbed, pull)?);
    let (mut is_lacking, mut is_untouched) = (false, true);
    for leg in 0..outcome.workload.jobs_per_head {
        let [before, now] = [0, HEADS - 1].map(|head| outcome.workload.number(pull, head, leg));
        let name = job_name(leg);
        let [row, expected] =
            [&facts, &reference].map(|of| of.jobs.iter().find(|it| it.job == name));
        let leaves = row.iter().flat_map(|row| row.tree.present());
        let shown: BTreeSet<_> = leaves.map(|leaf| leaf.destination.as_str()).collect();
        let profiles = outcome.profiles_of(now);
        let mut reached = profiles.iter().flat_map(|profile| &profile.associations);
        let has_reached = reached.any(|to| to.remote_address == own_address(now));
        let is_shown = shown.contains(&*own_host(now)) || shown.contains(&*own_address(now));
        ensure(is_shown == has_reached, || {
            format!("shows {shown:?} for {name}")
        })?;

        is_lacking |= !outcome.is_complete(now);
        if outcome.is_complete(before) && outcome.is_complete(now) {
            let is_compared = row.and_then(|row| row.delta).is_some_and(|by| by.added > 0);
            ensure(is_compared && row == expected, || {
                format!("differs from the undisturbed run:\n{row:?}\n{expected:?}")
            })?;
        } else {
            is_untouched = false;
        }
    }
    ensure(facts.incomplete == is_lacking, || {
        format!("says incomplete: {}", facts.incomplete)
    })?;
    ensure(!is_untouched || facts == reference, || {
        format!("differs from the undisturbed run:\n{facts:?}\n{reference:?}")
    })
}
