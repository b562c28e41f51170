//! What ordinary tools and networks do that must be neither a destination nor a lost name.

use std::{fs, net::UdpSocket, process::Command};

use aya::{
    Ebpf,
    programs::{CgroupAttachMode, CgroupSockAddr},
};
use runprint_rig::{dns::Dns, rig};
use runprint_sensor_tests::{Bench, Describe, bench};

use crate::names::{lookups, python};

const A_TEST: &str = "TCP a.test=198.51.100.10:80";

#[test]
fn questions_about_a_contact_or_about_the_host_itself_are_no_lookups() {
    let bench = bench!();
    bench.dns.host("six.test", "2001:db8::10");
    fs::write("/etc/hostname", "runner-7f3a.fleet.test\n").unwrap();
    let script = python(
        "import ipaddress
ask('_http._tcp.a.test', kind=33); connect('a.test'); connect('six.test'); ask('_http._tcp.b.test', kind=33)
for address in ('198.51.100.10', '2001:db8::10', '198.51.100.1', '198.51.100.99'):
    ask(ipaddress.ip_address(address).reverse_pointer, kind=12)
for name in ('runner-7f3a', 'runner-7f3a.fleet.test', socket.gethostname(), 'data.runner-7f3a'): ask(name)",
    );
    assert_eq!(
        lookups(&bench.job(&[("ask", &script)])),
        [
            "_http._tcp.b.test",
            "99.100.51.198.in-addr.arpa",
            "data.runner-7f3a"
        ]
    );
}

#[test]
fn an_aliass_target_that_is_asked_for_again_is_no_second_name() {
    let bench = bench!();
    bench.dns.alias("www.test", "a.test");
    let again =
        "ask('www.test'); ask('a.test'); ask('a.test', kind=28); tcp = connect('198.51.100.10')";
    let profile = bench.job(&[("again", &python(again))]);
    assert_eq!(profile.destinations(), ["TCP www.test=198.51.100.10:80"]);
    assert_eq!(lookups(&profile), [""; 0]);

    let meant =
        format!("{again}; tcp.send(b'GET / HTTP/1.1\\r\\nHost: a.test\\r\\n\\r\\n'); tcp.recv(9)");
    assert_eq!(
        bench.job(&[("meant", &python(&meant))]).destinations(),
        [A_TEST]
    );
}

#[test]
fn an_https_records_hint_backs_its_name() {
    let bench = bench!();
    bench.dns.hint("hinted.test", "198.51.100.70");
    let script = python("ask('hinted.test', kind=65); connect('198.51.100.70', 443)");
    let profile = bench.job(&[("hint", &script)]);
    assert_eq!(
        profile.destinations(),
        ["TCP hinted.test=198.51.100.70:443"]
    );
}

#[test]
fn dockers_port_is_a_gap_only_once_something_is_asked_there() {
    let bench = bench!();
    let profile = bench.job(&[(
        "probe",
        "workload tcp a.test 2375; workload udp_sendto a.test 2375",
    )]);
    assert_eq!((profile.destinations().len(), profile.gaps()), (2, vec![]));
    let _daemon = std::net::TcpListener::bind("127.0.0.1:2375").unwrap();
    let ask = python("connect('127.0.0.1', 2375).send(b'GET /_ping HTTP/1.1\\r\\n\\r\\n')");
    assert_eq!(
        bench.job(&[("ask", &ask)]).gaps(),
        ["DAEMON_NOT_FOLLOWED: Docker over TCP"]
    );
}

#[test]
fn a_datagram_servers_reply_is_no_destination() {
    let bench = bench!();
    let serve = python(
        "for port, connects in ((7001, False), (7002, True)):
    server = socket.socket(type=socket.SOCK_DGRAM); server.bind(('0.0.0.0', port))
    open(os.environ['RIG'] + f'/{port}', 'w'); client = server.recvfrom(9)[1]
    server.sendto(b'unasked', (client[0], 9000))
    if connects: server.connect(client); server.send(b'reply')
    else: server.sendto(b'reply', client)",
    );
    let job = bench.begin(&[("serve", &serve)]);
    let client = UdpSocket::bind("198.51.100.77:0").unwrap();
    for port in [7001, 7002] {
        bench.wait_for(&port.to_string());
        client.send_to(b"call", ("198.51.100.1", port)).unwrap();
        assert_eq!(client.recv(&mut [0; 9]).unwrap(), 5);
    }
    job.succeed();
    let profile = bench.next_profile();
    assert_eq!(profile.destinations(), ["UDP 198.51.100.77:9000"]);
    assert_eq!(profile.gaps(), [""; 0]);
}

#[test]
fn the_hosts_own_addresses_are_local() {
    let script = "for host in 0.0.0.0 198.51.100.1 2001:db8::1 a.test; do curl -sg http://$(echo $host | sed 's/.*:.*/[&]/')/; done";
    let profile = bench!().job(&[("fetch", script)]);
    assert_eq!(profile.destinations(), [A_TEST]);
    let local = profile
        .substrate()
        .into_iter()
        .filter(|it| it.contains("TCP"));
    assert_eq!(
        local.collect::<Vec<_>>(),
        [
            "fetch: dash > curl -> TCP 127.0.0.1:80",
            "fetch: dash > curl -> TCP ::1:80"
        ]
    );
}

/// It acts on the rig's cgroup alone, and until it is dropped.
fn balance_resolver(bench: &Bench) -> Ebpf {
    let (source, object) = (
        concat!(env!("CARGO_MANIFEST_DIR"), "/programs/balancer.c"),
        bench.path("balancer.o"),
    );
    let mut clang = Command::new("clang");
    clang
        .args(["-O2", "-target", "bpfel", "-c", source, "-o"])
        .arg(&object);
    assert!(clang.status().unwrap().success());
    let mut balancer = Ebpf::load_file(object).unwrap();
    for (_, program) in balancer.programs_mut() {
        let program: &mut CgroupSockAddr = program.try_into().unwrap();
        program.load().unwrap();
        let scope = fs::File::open(bench.scope.path()).unwrap();
        program.attach(scope, CgroupAttachMode::Single).unwrap();
    }
    balancer
}

#[test]
fn names_are_heard_behind_a_hook_that_rewrites_the_resolvers_address() {
    for is_hook_first in [true, false] {
        let mut bench = Bench::without_agent(rig!(), &[]);
        for server in ["198.51.100.56", "198.51.100.57"] {
            Dns::start(&bench.runtime, server).host("a.test", "198.51.100.10");
        }
        let early = is_hook_first.then(|| balance_resolver(&bench));
        bench.start_agent();
        let _balancer = early.unwrap_or_else(|| balance_resolver(&bench));
        let unconnected = python("ask('a.test'); connect('198.51.100.10')");
        if !is_hook_first {
            // The agent is not yet behind the hook, so it cannot tell whose answers these are.
            let gap = "LOOKUP_UNREADABLE: no answer of the resolver was seen";
            assert_eq!(bench.job(&[("deaf", &unconnected)]).gaps(), [gap]);
        }

        let agent = bench.agent.as_ref().unwrap().pid().to_string();
        fs::write(
            bench.scope.child("agent").path().join("cgroup.procs"),
            agent,
        )
        .unwrap();
        let connected = "for _ in 1 2 3 4 5 6; do workload tcp a.test 80; done";
        for script in [
            connected,
            &unconnected,
            "RES_OPTIONS=use-vc workload tcp a.test 80",
        ] {
            let profile = bench.job(&[("fetch", script)]);
            assert_eq!(profile.destinations(), [A_TEST], "{script}");
            assert_eq!(profile.gaps(), [""; 0]);
        }
    }
}
