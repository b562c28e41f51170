//! The TLS, HTTP and DNS query samples were captured from curl, Node.js and glibc.

use std::{env, fs, path::Path};

use proptest::{
    collection::vec,
    prelude::*,
    sample::Index,
    test_runner::{Config, RngSeed},
};
use runprint_agent::{
    ci::actions::{Entry, LogReader},
    sensors::network::{
        Heard, Protocol,
        parse::{Parsed, dns, http, tls},
    },
};
use runprint_model::v1::{JobResult, NameSource};
use runprint_parser_tests::{CHECKS, hear};

fn samples_folder() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/samples"))
}

fn sample(name: &str) -> Vec<u8> {
    fs::read(samples_folder().join(name)).unwrap()
}

fn samples_of(parser: &str) -> Vec<Vec<u8>> {
    let mut files: Vec<_> = fs::read_dir(samples_folder().join(parser))
        .unwrap()
        .map(|file| file.unwrap().path())
        .collect();
    files.sort();
    files
        .into_iter()
        .map(|file| fs::read(file).unwrap())
        .collect()
}

fn prefixes(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    (0..bytes.len()).map(|length| &bytes[..length])
}

fn framed(message: &[u8]) -> Vec<u8> {
    [
        &u16::try_from(message.len()).unwrap().to_be_bytes(),
        message,
    ]
    .concat()
}

#[test]
fn dns_needs_every_byte_and_takes_only_the_asked_names_addresses() {
    let response = sample("dns/response");
    let (message, _) = dns::message(&response).unwrap();
    assert_eq!(message.questions, [("a.test".to_owned(), 1)]);
    assert_eq!(message.alias_targets, ["edge.test"]);
    assert_eq!(
        message
            .addresses
            .iter()
            .map(ToString::to_string)
            .collect::<Vec<_>>(),
        ["198.51.100.10", "2001:db8::10"]
    );
    for whole in samples_of("dns") {
        assert!(prefixes(&whole).all(|prefix| dns::message(prefix).is_none()));
        assert!(
            prefixes(&framed(&whole)).all(|prefix| dns::framed_message(prefix) == Parsed::NeedMore)
        );
        assert_eq!(
            hear(Protocol::Dns, &framed(&whole), 1),
            [Heard::Dns(dns::message(&whole).unwrap().0)]
        );
    }
}

#[test]
fn a_hello_needs_every_byte() {
    for hello in samples_of("tls") {
        assert_eq!(
            tls::server_name(&hello),
            Parsed::Found(Some("a.test".into()))
        );
        assert!(prefixes(&hello).all(|prefix| tls::server_name(prefix) == Parsed::NeedMore));
    }
    assert_eq!(tls::server_name(b"SSH-2.0"), Parsed::NotThisProtocol);
}

#[test]
fn a_request_needs_its_whole_head() {
    for (name, proxy_port) in [("get", None), ("connect", Some(443)), ("chunked", Some(80))] {
        let bytes = sample(&format!("http/{name}"));
        let Parsed::Found(request) = http::request(&bytes) else {
            panic!("{name}")
        };
        assert_eq!(request.host.as_deref(), Some("a.test"));
        assert_eq!(
            request.proxy_target,
            proxy_port.map(|port| ("a.test".to_owned(), port))
        );
        assert!(
            prefixes(&bytes[..request.length])
                .all(|prefix| http::request(prefix) == Parsed::NeedMore)
        );
    }
    assert_eq!(http::request(&sample("tls/curl")), Parsed::NotThisProtocol);
}

#[test]
fn every_request_to_a_proxy_is_heard_or_said_to_be_unreadable() {
    let asked = |name: &str, port| Heard::Claim(name.into(), NameSource::ProxyRequest, port);
    let heard = |stream: &[u8]| hear(Protocol::TrustedProxy, stream, 7);
    let second = b"GET http://me:made-up@[2001:DB8::1]:81/?x@y HTTP/1.1\r\n\r\n";
    assert_eq!(
        heard(&[&sample("http/chunked"), &second[..]].concat()),
        [asked("a.test", 80), asked("2001:db8::1", 81)]
    );
    // A client may try again after a 407, and what a tunnel carries is no request to the proxy.
    let retry = [
        &sample("http/connect")[..],
        b"CONNECT B.test.:22 HTTP/1.1\r\n\r\nSSH-2.0-x\r\n",
    ]
    .concat();
    assert_eq!(heard(&retry), [asked("a.test", 443), asked("b.test", 22)]);
    let smuggling =
        b"POST http://a.test/ HTTP/1.1\r\nContent-Length: 9\r\nTransfer-Encoding: chunked\r\n\r\n";
    assert_eq!(
        heard(smuggling),
        [
            asked("a.test", 80),
            Heard::Unreadable(Protocol::TrustedProxy)
        ]
    );
}

#[test]
fn a_cut_log_gives_only_the_entries_that_are_whole() {
    let log = sample("worker_log/job");
    let entries = LogReader::read_file(&log);
    let [Entry::JobMessage(message), step, finished] = entries.as_slice() else {
        panic!("{entries:?}")
    };
    assert_eq!(
        (step, finished),
        (
            &Entry::Step("It's built".into()),
            &Entry::Finished(JobResult::Cancelled)
        )
    );
    let run = &message.run;
    assert_eq!(
        (
            run.github_job_id,
            &*run.workflow_path,
            &*run.matrix[0].value
        ),
        (70_000_000_001, ".github/workflows/ci.yml", "20")
    );
    assert_eq!((&run.commit_sha, run.pull_request), (&"e".repeat(40), 0));
    assert_eq!(
        message.step_names,
        [
            ("build".into(), "Build".into()),
            ("serve".into(), "Serve".into())
        ]
    );
    assert!(prefixes(&log).all(|prefix| entries.starts_with(&LogReader::read_file(prefix))));
}

#[test]
#[ignore = "needs the samples that RUNPRINT_CONFORMANCE_DATA names"]
fn conformance_a_captured_worker_log_is_read() {
    let data = env::var("RUNPRINT_CONFORMANCE_DATA").expect("RUNPRINT_CONFORMANCE_DATA");
    let files = fs::read_dir(Path::new(&data).join("runner-capture"))
        .unwrap()
        .map(|file| file.unwrap().path());
    let logs: Vec<_> = files
        .filter(|file| file.extension().is_some_and(|found| found == "log"))
        .collect();
    let entries = LogReader::read_file(&fs::read(&logs[0]).unwrap());
    assert!(
        matches!(&entries[0], Entry::JobMessage(message) if message.run.commit_sha == "a".repeat(40))
    );
    assert_eq!(
        entries
            .iter()
            .filter(|entry| matches!(entry, Entry::Step(_)))
            .count(),
        14
    );
    assert!(entries.contains(&Entry::Finished(JobResult::Failed)));
}

proptest! {
    #![proptest_config(Config { cases: 500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn promises_hold_for_damaged_samples(choice: Index, edits in vec(any::<(Index, u8)>(), 0..6), tail in vec(any::<u8>(), 0..40)) {
        for (parser, check) in CHECKS {
            let mut bytes = choice.get(&samples_of(parser)).clone();
            for (place, byte) in &edits {
                *place.get_mut(&mut bytes) = *byte;
            }
            check(&[bytes, tail.clone()].concat());
            check(&tail);
        }
    }

    #[test]
    fn a_hello_is_read_in_any_records_and_segments(record_bytes in 1..300_usize, segment_bytes in 20..300_usize) {
        let record = |fragment: &[u8]| [&[0x16, 3, 1], framed(fragment).as_slice()].concat();
        let stream: Vec<_> = sample("tls/node")[5..].chunks(record_bytes).flat_map(record).collect();
        prop_assert_eq!(hear(Protocol::Unknown, &stream, segment_bytes), [Heard::Claim("a.test".into(), NameSource::TlsSni, 0)]);
    }
}
