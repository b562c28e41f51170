//! The tarball's agent on systems unlike the one that built it.

use runprint_rig::{Rig, tools};

use crate::support::{Shell, assert_says, prepared, serve};

const SYSTEMS: [(&str, &str); 4] = [
    ("no C library", "shells-amd64/usr/share"),
    ("Debian 11", "libc-bullseye"),
    ("Debian 13", "libc-trixie"),
    (
        "Enterprise Linux 8",
        "libc-el8/x86_64-conda-linux-gnu/sysroot",
    ),
];

#[test]
#[ignore = "needs built packages"]
fn it_records_and_looks_up_ingest_whatever_the_c_library() {
    let rig = Rig::start();
    rig.dns.host("ingest.test", "198.51.100.40");
    let _services = serve(&rig, "--ingest-listen 198.51.100.40:7410 --allow-plaintext");
    for (name, files) in SYSTEMS {
        let root = rig.new_folder("system");
        let output = rig.sh(&format!(
            "echo '{name}'; cd {root}
            cp -a {files}/. .
            mkdir -p bin dev etc proc sys/fs/cgroup usr/local
            cp {busybox} bin/sh; cp -a /dev/null dev/; cp /etc/resolv.conf etc/; cp $RIG/token .
            echo 'hosts: myhostname files resolve dns' >etc/nsswitch.conf
            tar -xzf {packages}/*.tar.gz -C usr/local --strip-components 1
            unshare --mount --cgroup sh -ec '
                mount -t proc proc proc; mount -t sysfs -o ro sysfs sys; mount -t cgroup2 cgroup2 sys/fs/cgroup
                chroot . /usr/local/bin/runprint-agent doctor
                chroot . /usr/local/bin/runprint-agent enrol --settings-dir /settings --no-hook \\
                    --ingest http://ingest.test:7410 --allow-plaintext --token-file /token'",
            root = root.display(),
            files = tools::installed(files).display(),
            busybox = tools::installed("shells-amd64/bin/busybox").display(),
            packages = prepared("PACKAGES"),
        ));
        assert_says(&output, "ok       probes load and fire");
        assert_says(&output, "accepts the token");
    }
}
