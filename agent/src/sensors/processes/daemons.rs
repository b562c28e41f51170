//! What a job asks of local daemons, and whether their work can be called the job's.

use std::collections::VecDeque;

use runprint_model::{
    text,
    v1::{Adopt, GapKind, Origin},
};
use serde::{Deserialize, Serialize};

use super::{
    clients::{Clients, MAX_REMEMBERED},
    requests::{Request, is_id, starts_service},
    shared::SharedEngines,
    table::{ProcessTable, adoption},
};
use crate::{
    batcher::Batcher,
    kernel::abi::{self, Actor, Flow, RingRecord},
};

/// systemd's own, the system and user buses, systemd-resolved's and nscd's.
pub const SERVICE_SOCKETS: [&str; 5] = [
    "private",
    "system_bus_socket",
    "bus",
    "io.systemd.Resolve",
    "socket",
];
/// Those of daemons that can be followed even where they are shared.
pub const ENGINE_SOCKETS: [&str; 3] = ["docker.sock", "podman.sock", "buildkitd.sock"];
pub const DAEMON_SOCKETS: [&str; 3] = ["snapd.socket", "containerd.sock", "crio.sock"];
const DAEMONS: [&str; 5] = ["dockerd", "containerd", "podman", "buildkitd", "crio"];
const DOCKER_PORTS: [u16; 2] = [2375, 2376];
/// How long after a request to systemd a new service may be the job's doing.
const SERVICE_WINDOW: u64 = 30 * abi::SECOND;

#[derive(Debug, Serialize, Deserialize)]
struct Asked {
    /// An id, a prefix of one, or a name.
    container: String,
    by: u32,
    is_exec: bool,
}

impl Asked {
    fn names(&self, id: &str) -> bool {
        is_id(&self.container) && id.starts_with(&self.container)
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Daemons {
    /// The host's or pod's processes that were tagged for this job: tgid, pid and program.
    pub adopted: Vec<(u32, u32, String)>,
    asked: VecDeque<Asked>,
    #[serde(default)]
    pub clients: Clients,
    /// A shared engine has fetched something for it.
    #[serde(default)]
    pub has_been_served: bool,
    has_reached_daemon: bool,
    /// It has reached one whose own traffic we cannot call the job's.
    pub has_shared_daemon: bool,
    asked_systemd_at: Option<u64>,
}

impl Daemons {
    pub fn handle(
        &mut self,
        record: &RingRecord,
        data: &[u8],
        engines: &SharedEngines,
        table: &mut ProcessTable,
        out: &mut Batcher,
    ) {
        let (actor, flow) = (&record.actor, record.flow());
        match record.kind {
            abi::EVENT_DAEMON_CONNECT | abi::EVENT_DAEMON_WRITE if record.is_to_service() => {
                let asked_at = starts_service(data).then_some(record.time);
                self.asked_systemd_at = asked_at.or(self.asked_systemd_at);
            }
            abi::EVENT_DAEMON_CONNECT => {
                let listener = flow.offset;
                self.clients.hear(record, data);
                self.has_reached_daemon = true;
                self.has_shared_daemon |= table.get(listener).is_none_or(|it| it.serves != 0);
                self.enlist(listener, table, out);
            }
            abi::EVENT_DAEMON_WRITE => self.ask(record, data, engines, table, out),
            abi::EVENT_ATTEMPT | abi::EVENT_SENT
                if DOCKER_PORTS.contains(&flow.port)
                    && flow.protocol == Flow::TCP
                    && actor.role != abi::ROLE_HOST =>
            {
                let has_own = self
                    .adopted
                    .iter()
                    .any(|(.., program)| program == "dockerd");
                if has_own && flow.remote().is_loopback() {
                    self.has_reached_daemon = true;
                    self.enlist(0, table, out);
                } else if record.kind == abi::EVENT_SENT {
                    // Only a connection's first request is seen, so the rest could be anything.
                    self.has_reached_daemon = true;
                    out.gap(GapKind::DaemonNotFollowed, "Docker over TCP");
                }
            }
            _ => {}
        }
    }

    /// A daemon may be restarted, or started by its socket, after the job began.
    pub fn notice_exec(
        &mut self,
        record: &RingRecord,
        program: &[u8],
        table: &mut ProcessTable,
        out: &mut Batcher,
    ) {
        let is_daemon = DAEMONS.iter().any(|daemon| daemon.as_bytes() == program);
        let tgid = record.actor.tgid;
        if is_daemon && table.get(tgid).is_some_and(|process| process.is_hosts) {
            self.adopted
                .push((tgid, record.process.pid, text::from_job(program)));
            if self.has_reached_daemon {
                self.enlist(0, table, out);
            }
        }
    }

    /// From now on, what the job's own pod's or host's daemons do is the job's workload.
    fn enlist(&self, listener: u32, table: &mut ProcessTable, out: &mut Batcher) {
        for (tgid, pid, program) in &self.adopted {
            // With socket activation, the listener is systemd.
            let is_daemon =
                DAEMONS.contains(&program.as_str()) || (*tgid == listener && program != "systemd");
            let Some(process) = table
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
                parent: table.root,
                ..adoption(Origin::Delegated, *pid, program.as_str())
            };
            table.adopt(&actor, adoption, out);
        }
    }

    fn ask(
        &mut self,
        record: &RingRecord,
        write: &[u8],
        engines: &SharedEngines,
        table: &mut ProcessTable,
        out: &mut Batcher,
    ) {
        let client = table.resolve(&record.actor, out);
        let Some(request) = self.clients.hear(record, write) else {
            return;
        };
        let is_followed = engines.is_reached_by(record);
        if is_followed {
            self.clients.set_to_work(record, &request);
            self.has_been_served |= self.clients.is_fetching();
        }
        let (container, is_exec) = match request {
            Request::Start(container) => (container, false),
            Request::Exec(container) => (container, true),
            Request::Local => return,
            Request::Pull | Request::Remote if is_followed => return,
            Request::Pull if client.is_scaffolding => return,
            unfollowed => {
                if self.has_shared_daemon {
                    let detail = match unfollowed {
                        Request::Pull => "an image pull",
                        Request::Remote => "a build, push or other remote work",
                        _ => "a request that is not Docker's",
                    };
                    out.gap(GapKind::DaemonNotFollowed, detail);
                }
                return;
            }
        };
        if self.asked.len() == MAX_REMEMBERED {
            self.asked.pop_front();
        }
        self.asked.push_back(Asked {
            container,
            by: client.number,
            is_exec,
        });
    }

    pub fn may_start_some(&self) -> bool {
        self.has_reached_daemon || !self.adopted.is_empty()
    }

    /// It may have run out of the probes' sight, as below `record`'s own cgroup.
    pub fn awaits_one(&self) -> bool {
        self.has_shared_daemon && !self.asked.is_empty()
    }

    pub fn may_have_started_service(&self, now: u64) -> bool {
        self.asked_systemd_at
            .is_some_and(|at| now.saturating_sub(at) < SERVICE_WINDOW)
    }

    pub fn has_asked_for_exec(&self) -> bool {
        self.asked.iter().any(|asked| asked.is_exec)
    }

    pub fn was_asked(&self, id: &str, is_exec: bool) -> bool {
        self.asked
            .iter()
            .any(|asked| asked.is_exec == is_exec && asked.names(id))
    }

    /// Takes the newest request that names the container, or failing that, one that may
    /// have named it by its name.
    pub fn take_asker(&mut self, id: &str, is_exec: bool) -> Option<u32> {
        let is_name = |asked: &Asked| !is_id(&asked.container);
        let find = |fits: &dyn Fn(&Asked) -> bool| {
            self.asked
                .iter()
                .rposition(|asked| asked.is_exec == is_exec && fits(asked))
        };
        let position = find(&|asked| asked.names(id)).or_else(|| find(&is_name))?;
        self.asked.remove(position).map(|asked| asked.by)
    }
}
