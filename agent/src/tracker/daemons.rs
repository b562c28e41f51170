//! What a job asks of local daemons, and whether their work can be called the job's.

use runprint_model::v1::{Adopt, GapKind, Origin};

use super::{
    containers::{Asked, MAX_REMEMBERED},
    job::{Exec, Job},
    traffic::Traffic,
};
use crate::{
    kernel::abi::{self, Actor, Event},
    parse::daemon::{Request, ServiceRequest},
};

/// systemd's own, the system and user buses, systemd-resolved's and nscd's.
pub const SERVICE_SOCKETS: [&str; 5] = [
    "private",
    "system_bus_socket",
    "bus",
    "io.systemd.Resolve",
    "socket",
];
pub const DAEMON_SOCKETS: [&str; 6] = [
    "snapd.socket",
    "docker.sock",
    "containerd.sock",
    "podman.sock",
    "buildkitd.sock",
    "crio.sock",
];
const DAEMONS: [&str; 5] = ["dockerd", "containerd", "podman", "buildkitd", "crio"];
const DOCKER_PORTS: [u16; 2] = [2375, 2376];

impl Job {
    pub(super) fn reach_daemon(&mut self, event: &Event) {
        let flow = event.flow();
        let daemon = flow.offset;
        if self.containers.silent.len() < MAX_REMEMBERED {
            self.containers
                .silent
                .insert((event.actor.tgid, flow.socket));
        }
        self.containers.has_reached_daemon = true;
        self.containers.has_shared_daemon |= self.processes.get(daemon).is_none();
        self.enlist_daemons(daemon);
    }

    /// Docker over TCP says nothing that we can read.
    pub(super) fn notice_daemon_port(&mut self, event: &Event) {
        if DOCKER_PORTS.contains(&event.flow().port) && event.actor.role != abi::ROLE_HOST {
            self.containers.has_reached_daemon = true;
            let has_own = self
                .containers
                .adopted
                .iter()
                .any(|(_, _, program)| program == "dockerd");
            if has_own && event.flow().remote().is_loopback() {
                self.enlist_daemons(0);
            } else {
                self.out.gap(GapKind::DaemonNotFollowed, "Docker over TCP");
            }
        }
    }

    /// A daemon may be restarted, or started by its socket, after the job began.
    pub(super) fn notice_host_program(&mut self, exec: &Exec) {
        if DAEMONS
            .iter()
            .any(|daemon| daemon.as_bytes() == exec.program)
        {
            self.containers.note_adopted(
                exec.event.actor.tgid,
                exec.event.process.pid,
                exec.program,
            );
            if self.containers.has_reached_daemon {
                self.enlist_daemons(0);
            }
        }
    }

    pub(super) fn ask_service(&mut self, event: &Event, write: &[u8]) {
        match ServiceRequest::parse(write) {
            Some(ServiceRequest::Lookup(name)) => {
                let process = self.processes.resolve(&event.actor, &mut self.out).number;
                Traffic::looked_up(process, name, &mut self.out);
            }
            Some(ServiceRequest::UnreadLookup) => self
                .out
                .gap(GapKind::LookupUnreadable, "through systemd-resolved"),
            Some(ServiceRequest::Systemd) => self.containers.asked_systemd_at = Some(event.time),
            None => {}
        }
    }

    /// From now on, what the job's own pod's or host's daemons do is the job's workload.
    fn enlist_daemons(&mut self, listener: u32) {
        for (tgid, pid, program) in &self.containers.adopted {
            // With socket activation, the listener is systemd.
            let is_daemon =
                DAEMONS.contains(&program.as_str()) || (*tgid == listener && program != "systemd");
            let Some(process) = self
                .processes
                .get(*tgid)
                .filter(|process| process.is_hosts && is_daemon)
            else {
                continue;
            };
            let actor = Actor {
                unit: process.unit,
                stamp: process.stamp,
                tgid: *tgid,
                ..Actor::default()
            };
            let adoption = Adopt {
                parent: self.processes.root,
                pid: *pid,
                program: program.clone().into_bytes(),
                origin: Origin::Delegated.into(),
                ..Adopt::default()
            };
            self.processes.adopt(&actor, adoption, &mut self.out);
        }
    }

    pub(super) fn ask_daemon(&mut self, event: &Event, write: &[u8]) {
        let client = self.processes.resolve(&event.actor, &mut self.out);
        let containers = &mut self.containers;
        let is_first = containers
            .silent
            .remove(&(event.actor.tgid, event.flow().socket));
        let (container, is_exec) = match Request::parse(write) {
            Some(Request::Start(container)) => (container, false),
            Some(Request::Exec(container)) => (container, true),
            Some(Request::Local) => return,
            // The runner pulls only the images that the workflow names, which the diff shows.
            Some(Request::Pull) if client.is_scaffolding => return,
            // A request's body, or a container's input.
            None if !is_first => return,
            unfollowed => {
                if containers.has_shared_daemon {
                    let detail = match unfollowed {
                        Some(Request::Pull) => "an image pull",
                        Some(_) => "a build, push or other remote work",
                        None => "a request that is not Docker's",
                    };
                    self.out.gap(GapKind::DaemonNotFollowed, detail);
                }
                return;
            }
        };
        if containers.asked.len() == MAX_REMEMBERED {
            containers.asked.pop_front();
        }
        containers.asked.push_back(Asked {
            container,
            by: client.number,
            is_exec,
        });
    }
}
