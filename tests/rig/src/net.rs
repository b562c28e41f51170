//! A network and mount namespace with no route out, one per test.

use std::process::Command;

use nix::{
    mount::{MsFlags, mount},
    sched::{CloneFlags, unshare},
};

/// Moves the calling thread into namespaces of its own. Threads and processes that it
/// starts afterwards are in them too, so call this first, and before building a
/// multi-threaded runtime.
///
/// Loopback, 198.51.100.0/24 and `2001:db8::/64` are local there. Nothing else has a route.
pub fn isolate() {
    unshare(CloneFlags::CLONE_NEWNET | CloneFlags::CLONE_NEWNS)
        .expect("this test makes its own network namespace, which needs root: run `make test`");
    let private = MsFlags::MS_REC | MsFlags::MS_PRIVATE;
    mount(None::<&str>, "/", None::<&str>, private, None::<&str>).expect("make mounts private");
    // The api's local tokens are named by port, and every test has the same ports.
    let (tokens, tmpfs) = ("/run/runprint-api", Some("tmpfs"));
    std::fs::create_dir_all(tokens).expect("make the folder of local tokens");
    mount(tmpfs, tokens, tmpfs, MsFlags::empty(), Some("mode=700")).expect("mount it");
    ip("link set lo up");
    ip("address add 198.51.100.1/24 dev lo");
    ip("address add 2001:db8::1/64 dev lo");
    ip("-6 route add local 2001:db8::/64 dev lo table 255");
}

/// Runs `ip` in the calling thread's namespace.
pub fn ip(arguments: &str) {
    let status = Command::new("ip").args(arguments.split(' ')).status();
    assert!(status.expect("run ip").success(), "ip {arguments} failed");
}
