//! Which names a connection goes by.

use runprint_model::v1::{
    Connect,
    NameSource::{HttpHost, JobLookup, ProxyRequest, TlsSni, TrustedProxy, Unspecified},
    Scope,
    event::Kind,
};

use crate::events::*;

const SHARED: &str = "198.51.100.1";

#[test]
fn each_backed_name_has_its_own_association_with_its_ports() {
    check(
        [
            connect(SHELL, SHARED, 443, &["a.test", "b.test"]),
            connect(SHELL, SHARED, 80, &["a.test"]),
            connect(SHELL, SHARED, 80, &["a.test"]),
            connect(SHELL, "2001:db8::1", 22, &[]),
        ],
        &[
            "Worker *bash -> a.test [80, 443]",
            "Worker *bash -> b.test [443]",
            "Worker *bash -> 2001:db8::1 [22]",
        ],
    );
}

#[test]
fn backed_claims_choose_among_the_names_of_their_port() {
    check(
        [
            connect(SHELL, SHARED, 443, &["a.test", "b.test", "c.test"]),
            claim(SHARED, 443, "b.test", TlsSni, JobLookup),
            claim(SHARED, 443, "c.test", TlsSni, JobLookup),
            connect(SHELL, SHARED, 22, &["a.test"]),
        ],
        &[
            "Worker *bash -> b.test [443]",
            "Worker *bash -> c.test [443]",
            "Worker *bash -> a.test [22]",
        ],
    );
}

#[test]
fn an_unbacked_claim_never_stands_in_for_the_address_or_its_names() {
    check(
        [
            connect(SHELL, SHARED, 443, &["evil.test"]),
            claim(SHARED, 443, "github.test", TlsSni, Unspecified),
            connect(SHELL, "198.51.100.2", 80, &[]),
            claim("198.51.100.2", 80, "github.test", HttpHost, HttpHost),
        ],
        &[
            "Worker *bash -> evil.test [443] claims github.test",
            "Worker *bash -> 198.51.100.2 [80] claims github.test",
        ],
    );
}

#[test]
fn a_claim_belongs_to_the_program_that_connected() {
    check(
        [
            connect(SHELL, SHARED, 443, &[]),
            exec(SHELL, "openssl"),
            claim(SHARED, 443, "a.test", TlsSni, Unspecified),
            claim(SHARED, 80, "unconnected.test", HttpHost, Unspecified),
        ],
        &[
            "Worker *bash -> 198.51.100.1 [443] claims a.test",
            "Worker *openssl -> 198.51.100.1 [80] claims unconnected.test",
        ],
    );
}

#[test]
fn a_trusted_proxys_targets_replace_the_connection_to_it() {
    check(
        [
            connect(SHELL, "127.0.0.1", 3128, &["localhost"]),
            claim("127.0.0.1", 3128, "a.test", ProxyRequest, TrustedProxy),
            claim("127.0.0.1", 3128, "A.test", TlsSni, Unspecified),
            claim("127.0.0.1", 3128, "b.test", ProxyRequest, TrustedProxy),
        ],
        &[
            "Worker *bash -> a.test [8443] via 3128",
            "Worker *bash -> b.test [8443] via 3128",
        ],
    );
}

#[test]
fn the_runners_own_traffic_stays_substrate_behind_a_proxy() {
    let Kind::Claim(mut by_root) = claim(SHARED, 3128, "a.test", ProxyRequest, TrustedProxy) else {
        unreachable!()
    };
    by_root.process = ROOT;
    check(
        [connect(ROOT, SHARED, 3128, &[]), Kind::Claim(by_root)],
        &["Worker -> a.test [8443] via 3128 (substrate)"],
    );
}

#[test]
fn loopback_is_substrate_unless_it_carries_a_proxy_request() {
    check(
        [
            connect(SHELL, "::1", 80, &[]),
            claim("::1", 80, "a.test", HttpHost, Unspecified),
            connect(SHELL, "127.0.0.1", 8080, &[]),
            claim("127.0.0.1", 8080, "b.test", ProxyRequest, Unspecified),
        ],
        &[
            "Worker *bash -> ::1 [80] claims a.test (substrate)",
            "Worker *bash -> 127.0.0.1 [8080] claims b.test",
        ],
    );
}

#[test]
fn a_resolver_is_substrate_only_on_its_own_port() {
    let resolver = |to| {
        Kind::Connect(Connect {
            to_resolver: true,
            ..tcp(SHELL, to, 53, &[])
        })
    };
    check(
        [
            resolver("198.51.100.53"),
            connect(SHELL, "198.51.100.8", 53, &[]),
            resolver("198.51.100.54"),
            connect(SHELL, "198.51.100.54", 443, &[]),
        ],
        &[
            "Worker *bash -> 198.51.100.53 [53] (substrate)",
            "Worker *bash -> 198.51.100.8 [53]",
            "Worker *bash -> 198.51.100.54 [53, 443]",
        ],
    );
}

#[test]
fn protocols_are_named_and_those_without_ports_list_none() {
    let over = |(protocol, port)| {
        Kind::Connect(Connect {
            protocol,
            ..tcp(SHELL, SHARED, port, &[])
        })
    };
    let profile = profile_of([(17, 123), (1, 0), (47, 0)].map(over));
    let found = profile.associations.iter();
    let found = found.map(|to| format!("{} {} {:?}", to.flow_id, to.protocol, to.remote_ports));
    assert_eq!(
        found.collect::<Vec<_>>(),
        ["1 UDP [123]", "2 ICMP []", "3 IP/47 []"]
    );
}

#[test]
fn a_name_that_resolves_to_loopback_is_still_a_lookup() {
    let profile = profile_of([
        look_up(SHELL, "secret.leak.test", &["127.0.0.1"]),
        connect(SHELL, "127.0.0.1", 80, &["secret.leak.test"]),
    ]);
    assert_eq!(profile.associations[0].scope(), Scope::Substrate);
    assert_eq!(profile.lookups[0].name, "secret.leak.test");
}

#[test]
fn lookups_keep_only_names_never_contacted() {
    let profile = profile_of([
        look_up(SHELL, "A.Test.", &[SHARED]),
        look_up(SHELL, "b.test", &[]),
        look_up(SHELL, "b.test", &[SHARED, "2001:db8::1"]),
        look_up(ROOT, "c.test", &[]),
        connect(SHELL, SHARED, 443, &["a.test", "b.test"]),
        claim(SHARED, 443, "a.test", TlsSni, JobLookup),
    ]);
    let found = profile.lookups.iter();
    let found = found.map(|asked| {
        (
            asked.name.as_str(),
            asked.addresses.join(" "),
            asked.scope(),
        )
    });
    assert_eq!(
        found.collect::<Vec<_>>(),
        [
            (
                "b.test",
                "198.51.100.1 2001:db8::1".to_owned(),
                Scope::Workload
            ),
            ("c.test", String::new(), Scope::Substrate),
        ]
    );
}
