//! Every way to send something is seen, and credited to whoever used it.

use std::{fs, net::UdpSocket};

use nix::sys::signal::Signal;
use runprint_rig::net::ip;
use runprint_sensor_tests::{Bench, Describe, PAUSE, bench};

const V4: &str = "198.51.100.10";
const V6: &str = "2001:db8::10";
const MAPPED: &str = "::ffff:198.51.100.10";

/// Runs each way against each host in a step of its own, and expects exactly that destination.
/// A way that the kernel lacks, and that no job can therefore use, expects nothing.
fn check(bench: &Bench, ways: &[&str], hosts: &[&str], port: u16, protocol: &str) {
    let cases = ways
        .iter()
        .flat_map(|way| hosts.iter().map(move |host| format!("{way} {host}")));
    let script = |case: &String| {
        format!("workload {case} {port} || {{ [ $? = 77 ] && : >\"$RIG/lacks {case}\"; }}")
    };
    let steps: Vec<_> = cases.map(|case| (script(&case), case)).collect();
    let profile = bench.job(
        &steps
            .iter()
            .map(|(script, case)| (case.as_str(), script.as_str()))
            .collect::<Vec<_>>(),
    );

    let mut expected = Vec::new();
    for (_, case) in &steps {
        if bench.path(&format!("lacks {case}")).exists() {
            assert!(
                case.contains("mptcp") || case.contains("uring"),
                "{case} is not optional"
            );
            println!("this kernel lacks {case}");
            continue;
        }
        let address = if case.ends_with(V6) { V6 } else { V4 };
        let port = if port == 0 {
            String::new()
        } else {
            format!(":{port}")
        };
        expected.push(format!(
            "{case}: dash > workload -> {protocol} {address}{port}"
        ));
    }
    expected.sort();
    assert_eq!(profile.workload(), expected);
    assert_eq!(profile.gaps(), [""; 0]);
}

#[test]
fn every_kind_of_socket_and_call_is_seen() {
    let bench = bench!();
    let tcp = [
        "tcp",
        "mptcp",
        "fast_open",
        "fast_open_connect",
        "uring",
        "uring_async",
        "uring_polled",
    ];
    check(&bench, &tcp, &[V4, V6, MAPPED], 80, "TCP");
    check(
        &bench,
        &["thread", "after_leader", "orphan"],
        &[V4],
        80,
        "TCP",
    );
    let udp = [
        "udp_write",
        "udp_sendto",
        "udp_sendmsg",
        "udp_sendmmsg",
        "udp_uring",
    ];
    check(&bench, &udp, &[V4, V6, MAPPED], 9000, "UDP");

    fs::write("/proc/sys/net/ipv4/ping_group_range", "0 0").unwrap();
    check(&bench, &["ping", "raw_ping"], &[V4], 0, "ICMP");
    check(&bench, &["ping", "raw_ping"], &[V6], 0, "ICMPv6");
    check(&bench, &["raw_ip"], &[V4], 0, "IP/253");
}

#[test]
fn what_fails_is_recorded_and_what_sends_nothing_is_not() {
    let bench = bench!();
    // Routed to loopback without being local, so that nothing answers.
    ip("-6 route add 2001:db8:1::/64 dev lo");
    let profile = bench.job(&[
        ("refused", "workload tcp 198.51.100.10 81"),
        ("timed out", "workload tcp 2001:db8:1::1 80"),
        ("unroutable", "workload tcp 2001:db8:2::1 80"),
        ("idle", "workload udp_idle 198.51.100.10 9000"),
        ("hidden", "workload udp_after_failure 198.51.100.10 9000"),
        // The kernel's "port unreachable" is not the job's.
        ("unheard", "workload udp_sendto 198.51.100.10 9001"),
    ]);
    assert_eq!(
        profile.workload(),
        [
            "hidden: dash > workload -> UDP 198.51.100.10:1:9000",
            "refused: dash > workload -> TCP 198.51.100.10:81",
            "timed out: dash > workload -> TCP 2001:db8:1::1:80",
            "unheard: dash > workload -> UDP 198.51.100.10:9001",
            "unroutable: dash > workload -> TCP 2001:db8:2::1:80",
        ]
    );
}

#[test]
fn a_datagram_that_is_held_back_is_recorded_where_it_arrives() {
    let bench = bench!();
    // Kernels differ in whether a second connect redirects it.
    let peers = [format!("{V4}:9100"), "127.0.0.1:9".to_owned()]
        .map(|address| UdpSocket::bind(address).unwrap());
    for way in ["udp_reconnected", "udp_disconnected"] {
        let profile = bench.job(&[("held", &format!("workload {way} {V4} 9100"))]);
        let has_datagram = |peer: &&UdpSocket| {
            peer.set_nonblocking(true)
                .and_then(|()| peer.recv(&mut [0]))
                .is_ok()
        };
        let arrived = peers
            .iter()
            .find(has_datagram)
            .expect("it arrives somewhere")
            .local_addr()
            .unwrap();
        let recorded: Vec<_> = profile
            .associations
            .iter()
            .map(|found| format!("{}:{}", found.remote_address, found.remote_ports[0]))
            .collect();
        assert_eq!(recorded, [arrived.to_string()], "{way}");
    }
}

#[test]
fn a_socket_belongs_to_whoever_uses_it() {
    let bench = bench!();
    for (way, port) in [("inherited", 80), ("passed", 9000)] {
        let profile = bench.job(&[(way, &format!("workload {way} {V4} {port} >$RIG/user"))]);
        let user: u32 = fs::read_to_string(bench.path("user"))
            .unwrap()
            .trim()
            .parse()
            .unwrap();
        let pids: Vec<_> = profile
            .associations
            .iter()
            .map(|found| found.lineage.as_ref().unwrap().pid)
            .collect();
        assert_eq!(pids, [user], "{way}");
    }
}

#[test]
fn names_come_from_udp_tcp_and_a_trickled_request() {
    let bench = bench!();
    bench
        .dns
        .host("large.test", "198.51.100.12")
        .force_tcp("large.test")
        .host("six.test", V6);
    let profile = bench.job(&[
        ("udp", "workload tcp a.test 80; workload tcp six.test 80"),
        ("tcp", "workload tcp large.test 80"),
        ("host", r"printf 'GET / HTTP/1.1\r\nHost: said.test\r\n\r\n' | workload trickle 198.51.100.13 80"),
    ]);
    assert_eq!(
        profile.workload(),
        [
            "host: dash > workload -> TCP 198.51.100.13:80 ?said.test",
            "tcp: dash > workload -> TCP large.test=198.51.100.12:80",
            "udp: dash > workload -> TCP a.test=198.51.100.10:80",
            "udp: dash > workload -> TCP six.test=2001:db8::10:80",
        ]
    );
    assert_eq!(profile.gaps(), [""; 0]);
    let run = profile.run.unwrap();
    assert_eq!((run.repository.as_str(), run.pull_request), ("acme/app", 7));
}

#[test]
fn a_packet_socket_is_a_gap() {
    let bench = bench!();
    for way in ["packet_socket", "old_packet_socket"] {
        let profile = bench.job(&[("sniff", &format!("workload {way} 127.0.0.1 0"))]);
        assert_eq!(profile.gaps(), ["PACKET_SOCKET"], "{way}");
    }
}

#[test]
fn the_kernel_takes_the_cheapest_probes_that_it_has_the_means_for() {
    let bench = bench!();
    let log = bench.agent.as_ref().unwrap().output();
    assert!(!log.contains("refuses the cheaper probes"), "{log}");
}

#[test]
fn repeats_are_folded_and_counted() {
    let script = "workload tcp 198.51.100.10 81 500; workload udp_write 198.51.100.10 9000 300";
    let capture = bench!().job(&[("repeat", script)]).capture.unwrap();
    assert_eq!(
        (
            capture.attempted,
            capture.recorded,
            capture.folded,
            capture.lost
        ),
        (800, 2, 798, 0)
    );
    assert!(capture.complete);
}

#[test]
fn a_full_ring_loses_a_counted_number_and_says_so() {
    let bench = bench!("--ring-kib", "64");
    let job = bench.begin(&[(
        "burst",
        &format!("{PAUSE}; workload sweep 198.51.100.10 10000 3000"),
    )]);
    bench.wait_for_pause();
    bench.signal_agent(Signal::SIGSTOP);
    bench.resume();
    job.succeed();
    bench.signal_agent(Signal::SIGCONT);

    let profile = bench.next_profile();
    let capture = profile.capture.as_ref().unwrap();
    let ports: usize = profile
        .associations
        .iter()
        .map(|found| found.remote_ports.len())
        .sum();
    assert!(capture.recorded > 0 && capture.lost > 2000, "{capture:?}");
    assert_eq!(ports as u64, capture.recorded);
    assert_eq!(
        (
            capture.attempted,
            capture.recorded + capture.folded + capture.lost
        ),
        (3000, 3000)
    );
    assert!(
        profile
            .gaps()
            .iter()
            .any(|gap| gap.starts_with("EVENTS_LOST"))
    );
    assert!(profile.comment(None).contains("<!-- runprint:incomplete "));
}

#[test]
fn only_the_jobs_own_processes_are_recorded() {
    let bench = bench!();
    let job = bench.begin(&[("wait", &format!("{PAUSE}; workload tcp 198.51.100.11 80"))]);
    bench.wait_for_pause();
    let neighbour = bench
        .shell_in(
            &bench.scope,
            "workload tcp b.test 81; workload packet_socket 127.0.0.1 0; : >$RIG/resume",
        )
        .status();
    assert!(neighbour.unwrap().success());
    job.succeed();
    // Not even the name that the neighbour looked up.
    let profile = bench.next_profile();
    assert_eq!(
        profile.workload(),
        ["wait: dash > workload -> TCP 198.51.100.11:80"]
    );
    assert_eq!(
        (profile.substrate(), profile.gaps(), profile.lookups),
        (vec![], vec![], vec![])
    );
}
