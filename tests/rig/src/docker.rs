//! Debian's Docker daemon inside the rig's namespaces, and a registry for it to pull from.

use std::{fs, os::unix::fs::symlink};

use nix::{
    mount::{MsFlags, mount},
    sys::signal::Signal,
};
use serde_json::{Value, json};

use crate::{
    JOB_USER, Rig,
    cgroup::Cgroup,
    machine::WORKLOAD,
    tools::{self, Daemon},
};

pub const IMAGE_HOST: &str = "images.test";
const ARCHITECTURE: &str = if cfg!(target_arch = "aarch64") {
    "arm64"
} else {
    "amd64"
};
const MANIFEST: &str = "application/vnd.docker.distribution.manifest.v2+json";

impl Rig {
    /// Starts dockerd, with `home` as the only cgroup that it and its containers can see.
    pub fn start_docker(&self, home: &Cgroup) -> Daemon {
        let mut command = self.shell_in(home, &self.install_docker());
        let mut daemon = Daemon::spawn(&mut command, &self.path("dockerd.log"), Signal::SIGKILL);
        daemon.wait_for_output("API listen on");
        daemon
    }

    /// Returns the script that becomes the daemon, in a cgroup that it has to itself.
    pub fn install_docker(&self) -> String {
        for program in fs::read_dir(tools::installed("docker"))
            .expect("list Docker's programs")
            .flatten()
        {
            symlink(program.path(), self.path("bin").join(program.file_name()))
                .expect("link a program");
        }
        // So that the daemon sees the runners that are mounted later.
        let shared = MsFlags::MS_SHARED | MsFlags::MS_REC;
        mount(
            None::<&str>,
            &self.path(""),
            None::<&str>,
            shared,
            None::<&str>,
        )
        .expect("share the scratch folder");
        self.write("docker.json", "{}");
        let daemon = format!(
            "mount -t cgroup2 cgroup2 /sys/fs/cgroup; mkdir /sys/fs/cgroup/daemon; echo 0 >/sys/fs/cgroup/daemon/cgroup.procs
            mount -t tmpfs tmpfs /opt
            exec dockerd --config-file $RIG/docker.json --data-root $RIG/docker --storage-driver vfs --group {JOB_USER} \\
                --exec-opt native.cgroupdriver=cgroupfs --iptables=false --ip-masq=false --shutdown-timeout 0 \\
                --bip 203.0.113.1/25 --default-address-pool base=203.0.113.128/25,size=28"
        );
        format!(
            "SSL_CERT_FILE=$RIG/ca.pem exec unshare --cgroup --mount --propagation slave sh -ec '{daemon}'"
        )
    }

    /// Publishes `images.test/<name>`: `BusyBox` and the workload, running `command` by default.
    pub fn publish_image(&self, name: &str, command: &str) {
        if self.dns.address_of(IMAGE_HOST).is_none() {
            self.dns.host(IMAGE_HOST, "198.51.100.22");
        }
        let busybox = fs::read(tools::installed(&format!(
            "shells-{ARCHITECTURE}/bin/busybox"
        )))
        .expect("read BusyBox");
        let mut layer = tar::Builder::new(Vec::new());
        for (program, content) in [("busybox", busybox.as_slice()), ("workload", WORKLOAD)] {
            let mut header = tar::Header::new_ustar();
            header.set_size(content.len() as u64);
            header.set_mode(0o755);
            layer
                .append_data(&mut header, format!("bin/{program}"), content)
                .expect("add a program");
        }
        for applet in ["sh", "sleep", "tail"] {
            let mut header = tar::Header::new_ustar();
            header.set_entry_type(tar::EntryType::Symlink);
            header.set_size(0);
            layer
                .append_link(&mut header, format!("bin/{applet}"), "busybox")
                .expect("add a link");
        }
        let layer = self.put_blob(
            name,
            "image.rootfs.diff.tar.gzip",
            layer.into_inner().expect("close the layer"),
        );
        let config = json!({
            "architecture": ARCHITECTURE,
            "os": "linux",
            "config": { "Env": ["PATH=/bin"], "Cmd": ["sh", "-c", command] },
            "rootfs": { "type": "layers", "diff_ids": [layer["digest"]] },
        });
        let config = self.put_blob(
            name,
            "container.image.v1+json",
            config.to_string().into_bytes(),
        );
        let manifest = json!({ "schemaVersion": 2, "mediaType": MANIFEST, "config": config, "layers": [layer] }).to_string();
        self.web.put("/v2/", "application/json", "{}");
        for reference in ["latest".to_owned(), digest(manifest.as_bytes())] {
            self.web.put(
                &format!("/v2/{name}/manifests/{reference}"),
                MANIFEST,
                manifest.clone(),
            );
        }
    }

    fn put_blob(&self, image: &str, kind: &str, content: Vec<u8>) -> Value {
        let (digest, size) = (digest(&content), content.len());
        self.web.put(
            &format!("/v2/{image}/blobs/{digest}"),
            "application/octet-stream",
            content,
        );
        json!({ "mediaType": format!("application/vnd.docker.{kind}"), "digest": digest, "size": size })
    }
}

fn digest(content: &[u8]) -> String {
    format!(
        "sha256:{}",
        hex::encode(ring::digest::digest(&ring::digest::SHA256, content))
    )
}
