//! Which name a destination gets, and which names are only the job's word.

use std::fs;

use runprint_model::v1::{NameSource, Profile};
use runprint_rig::{dns::Dns, rig};
use runprint_sensor_tests::{Bench, Describe, PAUSE, bench};

/// A step that runs this Python, with a few helpers for speaking DNS by hand.
pub fn python(code: &str) -> String {
    format!(
        r#"exec /usr/bin/python3 - <<'END'
import os, socket, ssl, struct, time
RESOLVER = ("198.51.100.53", 53)
def query(name, kind=1):
    labels = b"".join(bytes([len(label)]) + label.encode() for label in name.split("."))
    return struct.pack(">6H", 7, 0x100, 1, 0, 0, 0) + labels + struct.pack(">BHH", 0, kind, 1)
def answer(name, address):
    head = struct.pack(">6H", 7, 0x8180, 1, 1, 0, 0)
    return head + query(name)[12:] + b"\xc0\x0c\0\1\0\1\0\0\0\x3c\0\4" + socket.inet_aton(address)
def ask(name, server=RESOLVER, kind=1):
    udp = socket.socket(type=socket.SOCK_DGRAM)
    udp.sendto(query(name, kind), server)
    return udp.recv(512)
def connect(address, port=80):
    tcp = socket.create_connection((address, port))
    tcp.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return tcp
{code}
END"#
    )
}

fn sources(profile: &Profile) -> Vec<(String, NameSource)> {
    let names = profile
        .associations
        .iter()
        .flat_map(|found| &found.remote_names);
    let mut sources: Vec<_> = names
        .map(|name| (name.name.clone(), name.source()))
        .collect();
    sources.sort();
    sources.dedup();
    sources
}

pub fn lookups(profile: &Profile) -> Vec<&str> {
    profile
        .lookups
        .iter()
        .map(|lookup| lookup.name.as_str())
        .collect()
}

#[test]
fn two_names_on_one_address_both_show() {
    let bench = bench!();
    bench.dns.host("twin.test", "198.51.100.10");
    // Both resolve first, and then both connect.
    let meet = |own: &str, other: &str| {
        python(&format!(
            "ask('{own}'); open('{own}', 'w')\nwhile not os.path.exists('{other}'): time.sleep(0.01)\nconnect('198.51.100.10')"
        ))
    };
    let script = format!(
        "({}\n) &\n({}\n)\nwait",
        meet("a.test", "twin.test"),
        meet("twin.test", "a.test")
    );
    let profile = bench.job(&[("two", &script)]);
    let named: Vec<_> = profile
        .associations
        .iter()
        .filter(|found| found.remote_address == "198.51.100.10")
        .collect();
    assert_eq!(named.len(), 2);
    assert_ne!(
        named[0].lineage.as_ref().unwrap().pid,
        named[1].lineage.as_ref().unwrap().pid
    );
    let both = [
        "TCP a.test=198.51.100.10:80",
        "TCP twin.test=198.51.100.10:80",
    ];
    assert_eq!(profile.destinations(), both);

    // The second connection repeats the first in all that the kernel sees.
    let in_turn = python("for name in ('a.test', 'twin.test'): connect(name)");
    assert_eq!(bench.job(&[("one", &in_turn)]).destinations(), both);
}

#[test]
fn what_a_connection_says_chooses_among_backed_names() {
    let bench = bench!();
    bench.dns.host("twin.test", "198.51.100.10");
    let script = python(
        "ask('a.test'); ask('twin.test')
ssl.create_default_context(cafile=os.environ['CURL_CA_BUNDLE']).wrap_socket(connect('198.51.100.10', 443), server_hostname='a.test')",
    );
    let profile = bench.job(&[("choose", &script)]);
    assert_eq!(profile.destinations(), ["TCP a.test=198.51.100.10:443"]);
    assert_eq!(lookups(&profile), ["twin.test"]);
}

#[test]
fn a_name_that_nothing_backs_is_only_claimed() {
    let fragmented_hello = python(
        "sent = ssl.MemoryBIO()
try: ssl.create_default_context().wrap_bio(ssl.MemoryBIO(), sent, server_hostname='split.test').do_handshake()
except ssl.SSLWantReadError: hello = sent.read()[5:]
tcp = connect('198.51.100.63', 443)
for part in (hello[:40], hello[40:]):
    tcp.send(b'\\x16\\3'); time.sleep(0.01); tcp.send(b'\\1' + struct.pack('>H', len(part)) + part)
assert tcp.recv(1) == b'\\x16'",
    );
    let profile = bench!().job(&[
        ("known", "curl -s https://a.test/"),
        (
            "sni",
            "curl -s --resolve a.test:443:198.51.100.61 https://a.test/",
        ),
        (
            "host",
            "curl -s -H 'Host: a.test' http://b.test/; curl -s http://198.51.100.62/",
        ),
        ("split", &fragmented_hello),
        (
            "hosts file",
            "echo 198.51.100.64 late.test >>/etc/hosts; curl -s https://late.test/",
        ),
        ("proxy", "curl -s -x 127.0.0.1:3128 https://a.test/"),
    ]);
    assert_eq!(
        profile.destinations(),
        [
            "TCP 198.51.100.61:443 ?a.test",
            "TCP 198.51.100.62:80",
            "TCP 198.51.100.63:443 ?split.test",
            "TCP 198.51.100.64:443 ?late.test",
            "TCP a.test=198.51.100.10:443",
            "TCP b.test=198.51.100.11:80 ?a.test",
            "TCP localhost=127.0.0.1:3128 ?a.test",
        ]
    );
}

#[test]
fn an_alias_chain_keeps_the_name_that_was_asked_for() {
    let bench = bench!();
    for edge in ["edge-17.cdn.test", "edge-92.cdn.test"] {
        bench.dns.host(edge, "198.51.100.40");
        bench
            .dns
            .alias("whole.test", "w1.cdn.test")
            .alias("w1.cdn.test", "w2.cdn.test")
            .alias("w2.cdn.test", edge);
        bench
            .dns
            .bare_alias("split.test", "s1.cdn.test")
            .bare_alias("s1.cdn.test", "s2.cdn.test")
            .bare_alias("s2.cdn.test", edge);
        let follow = python(&format!(
            "for name in ('split.test', 's1.cdn.test', 's2.cdn.test', '{edge}'): ask(name)\nconnect('198.51.100.40', 443)"
        ));
        let profile = bench.job(&[("whole", "workload tcp whole.test 80"), ("split", &follow)]);
        assert_eq!(
            profile.destinations(),
            [
                "TCP split.test=198.51.100.40:443",
                "TCP whole.test=198.51.100.40:80"
            ]
        );
        assert_eq!(lookups(&profile), [""; 0]);
    }
}

#[test]
fn each_name_says_where_it_came_from() {
    let mut bench = Bench::without_agent(rig!(), &[]);
    // A stub whose cache is older than the agent, with the rig's resolver behind it.
    Dns::start(&bench.runtime, "127.0.0.53")
        .host("warm.test", "198.51.100.41")
        .host("other.test", "198.51.100.42")
        .host("postgres", "198.51.100.45");
    fs::write("/etc/resolv.conf", "nameserver 127.0.0.53\n").unwrap();
    fs::create_dir_all("/run/systemd/resolve").unwrap();
    fs::write(
        "/run/systemd/resolve/resolv.conf",
        "nameserver 198.51.100.53\n",
    )
    .unwrap();
    fs::write("/etc/hosts", "198.51.100.43 listed.test alias\n").unwrap();
    bench.start_agent();

    // A caching daemon looks a name up for a client that reached it some other way.
    let daemon = "cp bin/workload bin/nscd; echo nameserver 198.51.100.53 >own.conf
        unshare --mount sh -ec 'mount --bind own.conf /etc/resolv.conf; nscd resolve a.test 80; nscd resolve b.test 80'";
    assert!(
        bench
            .shell_in(&bench.scope, daemon)
            .status()
            .unwrap()
            .success()
    );
    let profile = bench.job(&[(
        "all",
        "workload tcp warm.test 80; workload tcp postgres 80; workload tcp alias 80; workload tcp 198.51.100.10 80
        workload resolve other.test 80; workload tcp 198.51.100.42 80",
    )]);
    let expected = [
        ("a.test", NameSource::HostResolver),
        ("listed.test", NameSource::HostsFile),
        ("other.test", NameSource::JobLookup),
        ("postgres", NameSource::ProcessLookup),
        ("warm.test", NameSource::ProcessLookup),
    ];
    assert_eq!(
        sources(&profile),
        expected.map(|(name, source)| (name.to_owned(), source))
    );
    assert_eq!(
        lookups(&profile),
        [""; 0],
        "the daemon's other lookups are not the job's"
    );
}

#[test]
fn lookups_are_kept_over_any_transport() {
    let over_tcp = python(
        "tcp = connect(*RESOLVER); both = [query('secret-1.leak.test'), query('b.test')]
for message in both: tcp.send(struct.pack('>H', len(message))); time.sleep(0.02); tcp.send(message)
time.sleep(0.2); tcp.recv(4096); connect('198.51.100.11')",
    );
    let bench = bench!();
    bench.dns.host("doh.test", "198.51.100.44");
    let profile = bench.job(&[
        ("tcp", &over_tcp),
        ("udp", "workload resolve secret-2.leak.test 80 || true"),
        (
            "https",
            "curl -s --doh-url https://doh.test/dns-query https://a.test/",
        ),
    ]);
    assert_eq!(
        lookups(&profile),
        ["secret-1.leak.test", "secret-2.leak.test"]
    );
    assert_eq!(
        profile.destinations(),
        [
            "TCP 198.51.100.10:443 ?a.test",
            "TCP b.test=198.51.100.11:80",
            "TCP doh.test=198.51.100.44:443"
        ]
    );
    assert_eq!(profile.gaps(), [""; 0]);

    let noise = python(
        "socket.socket(type=socket.SOCK_DGRAM).sendto(query('a.test') + b'a secret', RESOLVER)",
    );
    assert_eq!(
        bench.job(&[("noise", &noise)]).gaps(),
        ["LOOKUP_UNREADABLE"]
    );
}

#[test]
fn a_job_cannot_answer_for_itself() {
    let bench = bench!();
    Dns::start(&bench.runtime, "198.51.100.54").host("a.test", "198.51.100.66");
    let reconfigured = "echo nameserver 198.51.100.54 >own.conf
        unshare --mount sh -ec 'mount --bind own.conf /etc/resolv.conf; workload tcp a.test 80'";
    assert_eq!(
        bench
            .job(&[("other resolver", reconfigured)])
            .destinations(),
        ["TCP 198.51.100.66:80", "UDP 198.51.100.54:53"]
    );

    // In a namespace of its own, even an unprivileged job can hold the resolver's address.
    let own_network = python(
        "import ctypes
if not os.fork():
    assert ctypes.CDLL(None).unshare(0x50000000) == 0
    with open('/proc/self/uid_map', 'w') as users: users.write('0 0 1')
    os.system('ip link set lo up; ip address add 198.51.100.53/32 dev lo')
    server = socket.socket(type=socket.SOCK_DGRAM); server.bind(RESOLVER)
    client = socket.socket(type=socket.SOCK_DGRAM); client.sendto(query('a.test'), RESOLVER)
    server.sendto(answer('a.test', '198.51.100.66'), server.recvfrom(512)[1]); client.recv(512)
    os._exit(0)
assert os.wait()[1] == 0
connect('198.51.100.66')",
    );
    let reached = bench.job(&[("own network", &own_network)]).destinations();
    assert_eq!(
        reached,
        ["TCP 198.51.100.66:80", "UDP 198.51.100.53:53"],
        "that is no resolver there"
    );

    // Nothing listens at this configured resolver, so the forged answer is the only one.
    fs::write("/etc/resolv.conf", "nameserver 198.51.100.55\n").unwrap();
    let ask_silent = "client = socket.socket(type=socket.SOCK_DGRAM); client.sendto(query('a.test'), ('198.51.100.55', 53))
port, forged = client.getsockname()[1], answer('a.test', '198.51.100.66')";
    let by_binding = "server = socket.socket(type=socket.SOCK_DGRAM); server.bind(('198.51.100.55', 53)); server.sendto(forged, ('127.0.0.1', port))";
    let by_raw_socket =
        "raw = socket.socket(type=socket.SOCK_RAW, proto=17); raw.bind(('198.51.100.55', 0))
raw.sendto(struct.pack('>4H', 53, port, 8 + len(forged), 0) + forged, ('127.0.0.1', 0))";
    for forgery in [by_binding, by_raw_socket] {
        let script = python(&format!(
            "{ask_silent}\n{forgery}\nassert client.recv(512) == forged\nconnect('198.51.100.66')"
        ));
        assert_eq!(
            bench.job(&[("forge", &script)]).destinations(),
            ["TCP 198.51.100.66:80"]
        );
    }
}

#[test]
fn resolvers_are_those_of_the_jobs_start() {
    let bench = bench!();
    Dns::start(&bench.runtime, "198.51.100.54").host("a.test", "198.51.100.66");
    let job = bench.begin(&[(
        "edit",
        &format!(
            "{PAUSE}; echo nameserver 198.51.100.54 >/etc/resolv.conf; workload tcp a.test 80"
        ),
    )]);
    runprint_sensor_tests::eventually("the job's start", || bench.profiles_so_far().pop());
    bench.resume();
    job.succeed();
    assert_eq!(
        bench.next_profile().destinations(),
        ["TCP 198.51.100.66:80", "UDP 198.51.100.54:53"]
    );
}

#[test]
fn behind_a_trusted_proxy_the_destination_is_the_real_host() {
    let bench = bench!("--trusted-proxy", "proxy.test:3128,127.0.0.1:3128");
    bench.dns.host("proxy.test", "198.51.100.31");
    // One connection, where the second request's host stands after a body that imitates a request.
    let kept_alive = python(
        "tcp = connect('proxy.test', 3128); decoy = b'GET http://decoy.test/ HTTP/1.1\\r\\n\\r\\n' * 300
tcp.sendall(b'POST http://first.test/ HTTP/1.1\\r\\nContent-Length: %d\\r\\n\\r\\n%s' % (len(decoy), decoy)); tcp.recv(999)
tcp.sendall(b'GET http://second.test:8080/ HTTP/1.1\\r\\n\\r\\n'); tcp.recv(999)",
    );
    let profile = bench.job(&[
        (
            "tunnel",
            "HTTPS_PROXY=http://proxy.test:3128 curl -s https://a.test/ https://198.51.100.70/ -k",
        ),
        ("local", "curl -s -x 127.0.0.1:3128 https://b.test/"),
        ("plain", &kept_alive),
    ]);
    assert_eq!(
        profile.destinations(),
        [
            "TCP 198.51.100.70=198.51.100.31:443",
            "TCP a.test=198.51.100.31:443",
            "TCP b.test=127.0.0.1:443",
            "TCP first.test=198.51.100.31:80",
            "TCP second.test=198.51.100.31:8080",
        ]
    );
    let proxied = profile
        .associations
        .iter()
        .filter(|found| found.protocol == "TCP");
    assert!(proxied.clone().all(|found| found.proxy_port == 3128
        && found.remote_names[0].source() == NameSource::TrustedProxy));
    assert_eq!((profile.gaps(), lookups(&profile)), (vec![], vec![]));

    let socks = python("connect('proxy.test', 3128).send(b'\\5\\1\\0')");
    assert_eq!(
        bench.job(&[("socks", &socks)]).gaps(),
        ["PROXY_REQUEST_UNREADABLE"]
    );
}

#[test]
fn search_domains_add_no_lookups_and_lend_no_names() {
    let bench = bench!();
    fs::write(
        "/etc/resolv.conf",
        "nameserver 198.51.100.53\nsearch team.svc.test svc.test\noptions ndots:5\n",
    )
    .unwrap();
    bench
        .dns
        .host("db.team.svc.test", "198.51.100.46")
        .host("b.test.svc.test", "198.51.100.47");
    let script = "curl -s http://a.test/ http://b.test/ http://db/; workload resolve secret.leak.test 80 || true";
    let profile = bench.job(&[("search", script)]);
    assert_eq!(
        profile.destinations(),
        [
            "TCP a.test=198.51.100.10:80",
            "TCP b.test.svc.test=198.51.100.47:80 ?b.test",
            "TCP db=198.51.100.46:80"
        ]
    );
    assert_eq!(lookups(&profile), ["secret.leak.test"]);

    // Here the short name is tried first, under a domain that lacks it.
    bench.dns.host("cache.svc.test", "198.51.100.48");
    let profile = bench.job(&[("search", "workload tcp cache 6379")]);
    assert_eq!(
        profile.destinations(),
        ["TCP cache.svc.test=198.51.100.48:6379"]
    );
    assert_eq!(lookups(&profile), [""; 0]);
}

#[test]
fn a_lookup_through_a_local_socket_is_kept_and_backs_nothing() {
    let bench = bench!();
    fs::create_dir("/run/nscd").unwrap();
    // It hangs up, so the C library goes on to DNS. Its request is the real one.
    let nscd = std::os::unix::net::UnixListener::bind("/run/nscd/socket").unwrap();
    std::thread::spawn(move || {
        nscd.incoming()
            .for_each(|client| drop(std::io::Read::read(&mut client.unwrap(), &mut [0; 512])));
    });
    let _resolved = std::os::unix::net::UnixListener::bind("/run/io.systemd.Resolve").unwrap();
    fs::write("/etc/nsswitch.conf", "hosts: files\n").unwrap();
    let varlink = python(
        r#"local = socket.socket(socket.AF_UNIX); local.connect('/run/io.systemd.Resolve')
local.send(b'{"method":"io.systemd.Resolve.ResolveHostname","parameters":{"name":"secret-1.leak.test"}}\0')"#,
    );
    let profile = bench.job(&[
        ("varlink", &varlink),
        ("nscd", "getent ahosts secret-2.leak.test || true"),
        (
            "connect",
            "curl -s --resolve told.test:443:198.51.100.48 https://told.test/",
        ),
    ]);
    assert_eq!(
        lookups(&profile),
        ["secret-1.leak.test", "secret-2.leak.test"]
    );
    assert_eq!(
        (profile.destinations(), profile.gaps()),
        (vec!["TCP 198.51.100.48:443 ?told.test".to_owned()], vec![])
    );
}
