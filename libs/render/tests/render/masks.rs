//! Masks hide names, and never a change.

use proptest::{collection::vec, prelude::*, sample::select};
use runprint_diff::Aliases;
use runprint_model::{
    destination::Destination,
    v1::{GapKind, Profile},
};
use runprint_policy::Outcome;
use runprint_render::{Masks, Options, Public, execution_summary};

use crate::build::*;

fn aliases() -> Aliases {
    Aliases::new(&["cache{0-9}.corp.test", "*.*.*.cdn.test"]).unwrap()
}

fn masks_with(key: &str) -> Masks {
    let patterns = ["corp.test", "vault", "198.51.100.128/25", "169.254.0.0/16"];
    Masks::new(&patterns, key.as_bytes(), &aliases()).unwrap()
}

/// For tests that name destinations as text.
trait ByName {
    fn destination(&self, name: &str) -> String;
    fn apply(&self, profile: &Profile) -> Profile;
}

impl ByName for Masks {
    fn destination(&self, name: &str) -> String {
        self.stand_in(&Destination::new(name)).unwrap()
    }

    fn apply(&self, profile: &Profile) -> Profile {
        Public::new(profile.clone(), self).into_inner()
    }
}

fn masks() -> Masks {
    masks_with("a key")
}

fn comment_on(now: &Profile, before: &Profile) -> String {
    let options = Options {
        aliases: aliases(),
        ..options()
    };
    render(&head([compared(now, before)]), &options)
}

fn masked_comment(now: &[&str], before: &[&str]) -> String {
    let [now, before] = [now, before].map(|lines| masks().apply(&job("test", lines)));
    comment_on(&now, &before)
}

#[test]
fn a_name_is_hidden_in_every_spelling_and_its_neighbours_are_not() {
    let masks = masks();
    let stand_in = masks.destination("db.corp.test");
    assert!(stand_in.ends_with(".masked.invalid"), "{stand_in}");
    assert_eq!(masks.destination("DB.Corp.Test."), stand_in);
    assert_ne!(masks_with("another").destination("db.corp.test"), stand_in);
    assert_eq!(
        masks.text("curl https://me@db.corp.test:8443/x, é db.corp.test."),
        format!("curl https://me@{stand_in}:8443/x, é {stand_in}.")
    );
    assert_eq!(
        masks.text("db.corp.test-1 db.corp.test_é a--b"),
        format!("{stand_in}-1 {stand_in}_é a--b")
    );
    let searched = masks.destination("db.corp.test.evil.test");
    assert!(
        searched.ends_with(".masked.invalid.evil.test"),
        "{searched}"
    );
    for hidden in ["corp.test", "vault", "::ffff:198.51.100.200", &stand_in] {
        assert!(masks.hides(&Destination::new(hidden)), "{hidden}");
    }
    for shown in [
        "notcorp.test",
        "vaults",
        "198.51.100.7",
        "169.254.169.254",
        "",
    ] {
        assert!(!masks.hides(&Destination::new(shown)), "{shown}");
    }
    assert!(!Masks::default().hides(&Destination::new(&stand_in)));
    for bad in ["", "**", "*.*", "https://corp.test", "10.*"] {
        assert!(Masks::new(&[bad], b"", &aliases()).is_err(), "{bad}");
    }
}

#[test]
fn a_masked_host_goes_whatever_touches_it() {
    let patterns = [
        "corp.test",
        "bücher.test",
        "s{0-9}.x.test",
        "2001:db8::/32",
        "10.0.0.0/8",
    ];
    let masks = Masks::new(&patterns, b"", &aliases()).unwrap();
    for (written, shown) in [
        (
            "See `db.corp.test`, _DB.Corp.Test_.",
            "See `[masked]`, _[masked]_.",
        ),
        ("https://db[.]corp[.]test:8443/a", "https://[masked]:8443/a"),
        (
            "[2001:db8::7]:80 or 10.1.2.3:80",
            "[[masked]]:80 or [masked]:80",
        ),
        (
            "runner-10.1.2.3 db.corp.test_2",
            "runner-[masked] [masked]_2",
        ),
        (
            "ip10.1.2.3x 1.10.1.2.3 10[.]1[.]2[.]3",
            "ip[masked]x 1.[masked] [masked]",
        ),
        ("10.1.2.3,10.1.2.4-10.1.2.5", "[masked],[masked]-[masked]"),
        ("node:2001:db8::7: refused", "node:[masked]: refused"),
        (
            "corp.test corp.test,a.corp.test获取",
            "[masked] [masked],[masked]获取",
        ),
        (
            "_ldap._tcp.corp.test 10.1.2.3.corp.test",
            "_[masked] [masked]",
        ),
        ("Bücher.test xn--bcher-kva.test", "[masked] [masked]"),
        ("s7.x.test s17.x.test", "[masked] s17.x.test"),
    ] {
        assert_eq!(masks.prose(written), shown);
        assert_eq!(
            masks.text(written).matches(".masked.invalid").count(),
            shown.matches("[masked]").count()
        );
    }
    let open = "notcorp[.]test corp.testing 110.1.2.3 2001:db9::7 std::fs 12:30:45";
    assert_eq!(masks.prose(open), open);
}

#[test]
fn nothing_that_is_made_of_a_masked_profile_names_the_host() {
    let lines = [
        "Run curl db.corp.test: curl > db.corp.test @198.51.100.200 !sni.corp.test",
        "curl > dead.corp.test lookup",
        "curl > 198.51.100.200",
        "/systemd > logs.corp.test substrate",
    ];
    let real = leg(job("deploy", &lines), &["eu.corp.test"]);
    let real = with_gap(real, GapKind::LimitReached, 1, "at gap.corp.test");
    let verdict = gate_profiles(&real, &[], "");
    let shown = |profile: &Profile| {
        let summary = execution_summary(profile);
        [format!("{profile:?}"), comment([first(profile)]), summary]
    };
    let masked = shown(&masks().apply(&real));
    let masked_verdict = Public::new(verdict.clone().into_inner(), &masks());
    assert_eq!(masked_verdict.title(), verdict.title());
    let pairs = shown(&real).into_iter().zip(masked);
    for (real, masked) in pairs.chain([(verdict.markdown(), masked_verdict.markdown())]) {
        for secret in ["corp", "100.200"] {
            assert!(real.contains(secret), "{secret} in {real}");
            assert!(!masked.contains(secret), "{secret} in {masked}");
        }
    }
}

#[test]
fn no_wildcard_allows_a_host_that_the_comment_hides() {
    let comment = masked_comment(&["curl > a.b.corp.test"], &[]);
    let under = |pattern: &str| {
        let rules = format!("[[allow]]\ndestination = \"{pattern}\"");
        gate_comment(&comment, &rules).outcome
    };
    for pattern in ["*.*.*", "**.invalid", "a.b.corp.test"] {
        assert_eq!(under(pattern), Outcome::Hold, "{pattern}");
    }
    assert_eq!(under(&masks().destination("a.b.corp.test")), Outcome::Pass);
}

#[test]
fn a_purged_attempt_leaves_the_gate_without_evidence() {
    let clean = usual();
    let outcome = |kind| {
        let earlier = with_gap(job("test", NO_LINES), kind, 1, "");
        judge(&reviewed(&[&clean], &[&earlier], &[&clean]), "").outcome
    };
    assert_eq!(outcome(GapKind::EndNotSeen), Outcome::Pass);
    assert_eq!(outcome(GapKind::Purged), Outcome::NoEvidence);
}

fn lines() -> impl Strategy<Value = Vec<String>> {
    let imitation = masks().destination("a.corp.test");
    let targets = [
        "a.corp.test",
        "a.corp.test @169.254.169.254",
        "a.corp.test @198.51.100.201 !198.51.100.201",
        "b.corp.test",
        "cache1.corp.test",
        "cache2.corp.test",
        "a.corp.test.cdn.test",
        "a.a.corp.test.cdn.test",
        "198.51.100.200",
        "198.51.100.201 !a.corp.test",
        "open.test",
        &imitation,
    ];
    vec(
        select(targets.map(|it| format!("curl > {it}")).to_vec()),
        0..3,
    )
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn a_masked_comment_shows_a_change_exactly_when_there_is_one(now in lines(), before in lines()) {
        let real = [now, before].map(|lines| job("test", &lines));
        let masked = real.each_ref().map(|profile| masks().apply(profile));
        let [real, masked] = [real, masked].map(|[now, before]| {
            let comment = comment_on(&now, &before);
            (parse(&comment).jobs[0].unchanged, gate_comment(&comment, "").outcome)
        });
        prop_assert_eq!(real, masked);
    }
}
