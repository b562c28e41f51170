//! The limits leave room for the largest of builds, and the tables behind them are bounded too.

use runprint_model::v1::{Compression, Envelope, event::Kind};
use runprint_profiler::limits;

use crate::events::*;

fn count(limit: usize) -> u32 {
    limit.try_into().unwrap()
}

/// Runs the programs one below the other, lets the last one `act`, and ends them all.
fn nested(
    last: &mut u32,
    programs: &[&str],
    act: impl FnOnce(u32, &mut u32) -> Vec<Kind>,
    mut parent: u32,
) -> Vec<Kind> {
    let (first, mut events) = (*last + 1, Vec::new());
    for program in programs {
        *last += 1;
        events.extend([fork(*last, parent), exec(*last, program)]);
        parent = *last;
    }
    events.extend(act(parent, last));
    events.extend((first..=parent).map(exit));
    events
}

/// A model, not a recording: 10,000 fetches, and 120,000 actions of 20,000 tools, 60 makes deep.
#[test]
fn a_build_the_size_of_a_browsers_is_complete() {
    let (mut last, mut events) = (SHELL, Vec::new());
    for number in 0..10_000 {
        let host = format!("source-{}.test", number % 500);
        let fetch = |process, _: &mut u32| {
            let answers = ["198.51.100.1", "2001:db8::1"];
            let contacts = answers.map(|to| connect(process, to, 443, &[&host]));
            let resolver = connect(process, "127.0.0.53", 53, &[]);
            let lookup = look_up(process, &host, &answers);
            [resolver, lookup].into_iter().chain(contacts).collect()
        };
        events.extend(nested(&mut last, &["git", "git-remote"], fetch, SHELL));
    }
    let compile = |make, last: &mut u32| {
        let action = |number: u32| {
            let tool = format!("tool-{}", number % 20_000);
            nested(last, &["sh", "wrapper", &tool], |_, _| vec![], make)
        };
        (0..120_000).flat_map(action).collect()
    };
    events.extend(nested(&mut last, &["make"; 60], compile, SHELL));

    let profile = profile_of(events);
    assert_eq!(gaps(&profile), [""; 0]);
    assert_eq!(last, 380_062);
    assert_eq!(profile.steps[0].programs.len(), 20_006);
}

#[test]
fn distinct_lineages_are_bounded_and_traffic_is_still_listed() {
    let (mut last, mut events) = (SHELL, Vec::new());
    for number in 0..=limits::IMAGES / 100 {
        let top = format!("p{number}");
        let programs: Vec<_> = [&*top].into_iter().chain(["sh"; 99]).collect();
        events.extend(nested(&mut last, &programs, |_, _| vec![], SHELL));
    }
    let late = |process, _: &mut u32| vec![reach(process, "a.test")];
    events.extend(nested(&mut last, &["late"], late, SHELL));
    let profile = profile_of(events);
    assert!(matches!(&gaps(&profile)[..], [gap] if gap.ends_with("distinct lineages")));
    assert_eq!(profile.associations[0].remote_names[0].name, "a.test");
}

#[test]
fn the_names_and_addresses_of_all_traffic_are_bounded() {
    let texts = |make: fn(u32) -> String| (0..1000).map(make).collect::<Vec<_>>();
    let (names, addresses) = (
        texts(|n| format!("{n}.test")),
        texts(|n| format!("::{n}:1")),
    );
    let [names, addresses] = [&names, &addresses].map(|all| all.iter().map(String::as_str));
    let (names, addresses): (Vec<_>, Vec<_>) = (names.collect(), addresses.collect());
    let contacts = 0..=count(limits::CONTACT_NAMES) / 1000;
    let contacts = contacts.map(|port| connect(SHELL, "::2", port, &names));
    let lookups = 0..=limits::LOOKUP_ADDRESSES / 1000;
    let lookups = lookups.map(|n| look_up(SHELL, &format!("q{n}.test"), &addresses));
    assert_eq!(
        gaps(&profile_of(contacts.chain(lookups))),
        [
            "LimitReached 1000 addresses of lookups",
            "LimitReached 1000 names of associations"
        ]
    );
}

#[test]
fn all_names_together_are_bounded() {
    let names = 0..limits::TEXT_TABLE_BYTES / 1000;
    let profile = profile_of(names.map(|n| name_step(1, &format!("{n:01000}"), false)));
    assert!(matches!(&gaps(&profile)[..], [gap] if gap.ends_with(" names")));
}

#[test]
fn the_bytes_that_wait_for_a_batch_are_bounded() {
    let heavy = |sequence| Envelope {
        compression: Compression::Unspecified.into(),
        // One field that the reader does not know, of 2¹⁹ bytes.
        payload: [&[0x7a, 0x80, 0x80, 0x20], &*vec![0; 1 << 19]].concat(),
        ..envelope(sequence, 0, &[])
    };
    let batches: Vec<_> = (2..).map(heavy).take(limits::WAITING_BYTES >> 19).collect();
    let gave_up = |batches| {
        let gaps = gaps(&fold(batches).profile());
        gaps.iter().any(|gap| gap.ends_with("for an earlier one"))
    };
    assert!(gave_up(&batches[..]) && !gave_up(&batches[1..]));
}
