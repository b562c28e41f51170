//! Spells a job's observations out as its profile.

use std::collections::{BTreeMap, BTreeSet};

use runprint_model::{
    AgentName, ProfileId, Timestamp,
    capture::{FIRST_SENSORS, lacking_attempts},
    inventory::is_action,
    v1::{
        Access, Association, Capture, GapKind, InstallScript, Lineage, Lookup, Package, Profile,
        Recorder, RemoteName, Scope, Script, Step, UsedAction,
    },
};

use super::{
    associations::{self, protocol_name},
    contacted::Contacted,
    gaps::Gaps,
    limits,
    observation::Observation,
    processes::Process,
    texts::number,
    tree::{Image, PackageRef, Role},
};

/// The last second that a protobuf timestamp may hold.
const END_OF_TIME: i64 = 253_402_300_799;

pub struct ProfileBuilder {
    profile: Profile,
    recorder: Recorder,
    capture: Capture,
    gaps: Gaps,
    epochs: u64,
    ended: bool,
    ancestry_bytes: usize,
    contacted: Contacted,
}

impl ProfileBuilder {
    pub fn new(id: ProfileId, agent: &AgentName, gaps: Gaps) -> Self {
        Self {
            profile: Profile {
                id: id.to_string(),
                revision: 1,
                ..Profile::default()
            },
            recorder: Recorder {
                agent: agent.to_string(),
                ..Recorder::default()
            },
            capture: Capture::default(),
            gaps,
            epochs: 0,
            ended: false,
            ancestry_bytes: 0,
            contacted: Contacted::default(),
        }
    }

    /// Takes the epochs oldest first.
    pub fn add(&mut self, seen: &Observation) {
        let view = View {
            seen,
            step_offset: self.profile.steps.last().map_or(0, |step| step.id),
        };
        self.add_capture(&view);
        self.profile.steps.extend(view.steps());
        self.add_associations(&view);
        self.add_lookups(&view);
        for run in &seen.lifecycle.scripts {
            let mut lineage = self.lineage(&view, run.by);
            lineage.package = Some(view.package(run.package));
            self.profile.install_scripts.push(InstallScript {
                lineage: Some(lineage),
                script: seen.texts.string(run.script),
            });
        }
        for state in &seen.lifecycle.accesses.all {
            let access = Access {
                kind: state.kind,
                lineage: Some(self.lineage(&view, state.by)),
                name: seen.texts.string(state.name),
                path: seen.texts.string(state.path),
                way: state.way,
                writer: state.writer.map(|it| self.lineage(&view, it)),
                first_at: view.time(state.first_ms),
            };
            self.profile.accesses.push(access);
        }
        for state in &seen.lifecycle.installed {
            let package = view.package(state.package);
            if is_action(&package) {
                self.profile.actions.push(UsedAction {
                    package: Some(package),
                    commit_sha: seen.texts.string(state.commit),
                });
            } else {
                self.profile.packages.push(package);
            }
        }
        for process in &seen.lifecycle.survivors {
            let lineage = self.lineage(&view, *process);
            self.profile.survivors.push(lineage);
        }
    }

    pub fn finish(mut self) -> Profile {
        if !self.ended {
            self.gaps.add(GapKind::EndNotSeen, "", 1);
        }
        // The agent usually declares these itself, with more detail.
        let restarts = self.epochs.saturating_sub(1);
        for (kind, count) in [
            (GapKind::AgentInterrupted, restarts),
            (GapKind::EventsLost, self.capture.lost),
        ] {
            if count > 0 && self.gaps.count(kind) == 0 {
                self.gaps.add(kind, "", count);
            }
        }
        // Any other gap may be why the counts do not add up.
        if let lacking @ 1.. = lacking_attempts(&self.capture)
            && self.gaps.is_empty()
        {
            let detail = "the kernel counted more attempts than were reported";
            self.gaps.add(GapKind::EventsLost, detail, lacking);
        }
        self.capture.gaps = self.gaps.to_vec();
        self.capture.complete = self.capture.gaps.is_empty();

        let (actions, packages) = (&mut self.profile.actions, &mut self.profile.packages);
        actions.sort_by(|a, b| (&a.package, &b.commit_sha).cmp(&(&b.package, &a.commit_sha)));
        actions.dedup_by(|later, first| later.package == first.package);
        packages.sort();
        packages.dedup();
        self.contacted.remove_from(&mut self.profile.lookups);
        self.profile.recorder = Some(self.recorder);
        self.profile.capture = Some(self.capture);
        self.profile
    }

    fn add_capture(&mut self, view: &View<'_>) {
        let lifecycle = &view.seen.lifecycle;
        for gap in view.seen.gaps.to_vec() {
            self.gaps.merge(gap);
        }
        match &lifecycle.started {
            Some(started) if self.recorder.agent_version.is_empty() => {
                self.recorder
                    .agent_version
                    .clone_from(&started.agent_version);
                self.recorder
                    .kernel_release
                    .clone_from(&started.kernel_release);
                self.capture.began_after.clone_from(&started.began_after);
            }
            Some(_) => {}
            // A batch that is missing or undecodable already says why.
            None if !self.gaps.is_empty() => {}
            None => self
                .gaps
                .add(GapKind::StartedLate, "the start was not reported", 1),
        }
        // Only what every epoch watched was watched throughout.
        let named = lifecycle.started.as_ref().map(|it| &it.sensors);
        let mut watched = (named.filter(|it| !it.is_empty()).cloned())
            .unwrap_or_else(|| FIRST_SENSORS.map(Into::into).into());
        watched.retain(|it| self.epochs == 0 || self.capture.sensors.contains(it));
        self.capture.sensors = watched;
        self.epochs += 1;
        self.ended |= lifecycle.ended.is_some();

        let profile = &mut self.profile;
        profile.run = profile.run.take().or_else(|| lifecycle.run.clone());
        profile.started_at = profile.started_at.or(view.time(0));
        profile.ended_at = view.time(lifecycle.last_ms).or(profile.ended_at);
        let ended = lifecycle.ended.unwrap_or_default();
        if lifecycle.ended.is_some() {
            profile.result = ended.result;
        }
        let capture = &mut self.capture;
        let attempted = ended.attempted.max(lifecycle.connects);
        capture.attempted = capture.attempted.saturating_add(attempted);
        capture.recorded = capture.recorded.saturating_add(lifecycle.connects);
        capture.folded = capture.folded.saturating_add(ended.folded);
        capture.lost = capture.lost.saturating_add(ended.lost);
    }

    fn add_associations(&mut self, view: &View<'_>) {
        let name = |(name, source)| RemoteName {
            name: view.seen.texts.string(name),
            source,
        };
        for (key, found) in associations::gather(view.seen) {
            let backed = (key.name != 0).then_some((key.name, found.backing));
            let association = Association {
                flow_id: number(self.profile.associations.len() + 1),
                lineage: Some(self.lineage(view, found.by)),
                remote_address: view.address(key.address),
                protocol: protocol_name(key.protocol),
                remote_ports: found.ports.into_iter().collect(),
                remote_names: backed.into_iter().map(name).collect(),
                claimed_names: found.claimed.into_iter().map(name).collect(),
                scope: scope(found.outbound && view.is_workload(found.by, found.first_ms)),
                proxy_port: key.proxy_port,
                first_contact_at: view.time(found.first_ms),
            };
            let proxy_names = found
                .proxy_names
                .iter()
                .map(|name| view.seen.texts.bytes(*name));
            self.contacted.add(&association, proxy_names);
            self.profile.associations.push(association);
        }
    }

    fn add_lookups(&mut self, view: &View<'_>) {
        let mut answers: BTreeMap<u32, Vec<String>> = BTreeMap::new();
        for answer in &view.seen.traffic.answers {
            let addresses = answers.entry(answer.question).or_default();
            addresses.push(view.address(answer.address));
        }
        for (position, question) in (0..).zip(view.seen.traffic.questions.values()) {
            let [long, short] =
                [question.name, question.short_name].map(|it| view.seen.texts.bytes(it));
            self.contacted.add_spellings(long, short);
            let lookup = Lookup {
                name: view.seen.texts.string(question.name),
                lineage: Some(self.lineage(view, question.by)),
                addresses: answers.remove(&position).unwrap_or_default(),
                scope: scope(view.is_workload(question.by, question.first_ms)),
                first_asked_at: view.time(question.first_ms),
            };
            self.profile.lookups.push(lookup);
        }
    }

    /// Once the profile's room for ancestries is spent, only the process itself is named.
    fn lineage(&mut self, view: &View<'_>, process: Process) -> Lineage {
        let mut lineage = view.lineage(process);
        let names = &mut lineage.ancestry;
        if self.ancestry_bytes > limits::ANCESTRY_BYTES && names.len() > 1 {
            self.gaps.limit("size of all ancestries");
            *names = names.split_off(names.len() - 1);
            lineage.attributed = lineage.attributed.min(1);
            lineage.recorded = false;
            lineage.script = None;
        }
        let sizes = names.iter().map(|name| name.len() + size_of::<String>());
        self.ancestry_bytes += sizes.sum::<usize>()
            + lineage
                .script
                .as_ref()
                .map_or(0, prost::Message::encoded_len);
        lineage
    }
}

fn scope(workload: bool) -> i32 {
    if workload {
        Scope::Workload
    } else {
        Scope::Substrate
    }
    .into()
}

/// One epoch, whose steps are numbered on from those of the epochs before it.
struct View<'a> {
    seen: &'a Observation,
    step_offset: u32,
}

impl View<'_> {
    fn time(&self, elapsed_ms: u64) -> Option<Timestamp> {
        let start = self.seen.lifecycle.job_started_at?;
        let nanos = i128::from(start.seconds) * 1_000_000_000
            + i128::from(start.nanos)
            + i128::from(elapsed_ms) * 1_000_000;
        let nanos = nanos.clamp(0, i128::from(END_OF_TIME) * 1_000_000_000);
        Some(Timestamp {
            seconds: i64::try_from(nanos / 1_000_000_000).ok()?,
            nanos: i32::try_from(nanos % 1_000_000_000).ok()?,
        })
    }

    fn address(&self, id: u32) -> String {
        let address = self.seen.texts.address(id);
        address.map(|ip| ip.to_string()).unwrap_or_default()
    }

    fn step_id(&self, step: u32) -> u32 {
        if step == 0 {
            0
        } else {
            self.step_offset.saturating_add(step)
        }
    }

    fn is_scaffolding(&self, step: u32) -> bool {
        let state = self.seen.lifecycle.steps.get(&step);
        state.is_some_and(|state| state.scaffolding)
    }

    fn is_workload(&self, process: Process, at_ms: u64) -> bool {
        match self.seen.tree.image(process.image).role() {
            Role::Host => false,
            Role::Delegated | Role::Container | Role::LineageLost => true,
            _ if !self.seen.lifecycle.accesses.trusts_root_at(at_ms) => true,
            Role::Root if process.step == 0 => false,
            Role::Root | Role::Descendant => !self.is_scaffolding(process.step),
        }
    }

    fn is_attributed(&self, image: &Image) -> bool {
        match image.role() {
            Role::Root | Role::Host => false,
            Role::Delegated | Role::Container | Role::LineageLost => true,
            Role::Descendant => image.step != 0 && !self.is_scaffolding(image.step),
        }
    }

    fn package(&self, package: PackageRef) -> Package {
        Package {
            ecosystem: self.seen.texts.string(package.ecosystem),
            name: self.seen.texts.string(package.name),
            version: self.seen.texts.string(package.version),
        }
    }

    fn lineage(&self, process: Process) -> Lineage {
        let mut images: Vec<_> = self.seen.tree.ancestry(process.image).collect();
        let hole =
            |image: &Image| image.program == 0 || image.cut || image.role() == Role::LineageLost;
        let recorded = !images.iter().any(hole);
        let Image {
            package, script, ..
        } = self.seen.tree.image(process.image);
        images.retain(|image| image.program != 0);
        let attributed = images.iter().take_while(|image| self.is_attributed(image));
        let names = images.iter().rev().map(|image| image.program);
        let action = self.seen.lifecycle.steps.get(&process.step);
        let package = package.or(action.and_then(|step| step.uses));
        Lineage {
            pid: process.pid,
            ancestry: names.map(|name| self.seen.texts.string(name)).collect(),
            attributed: number(attributed.count()),
            recorded,
            step: self.step_id(process.step),
            package: package.map(|package| self.package(package)),
            script: script.map(|it| Script {
                program: self.seen.texts.string(it.program),
                path: self.seen.texts.string(it.path),
                package: it.package.map(|package| self.package(package)),
            }),
        }
    }

    fn steps(&self) -> impl Iterator<Item = Step> {
        let texts = &self.seen.texts;
        let mut programs: BTreeMap<u32, BTreeSet<String>> = BTreeMap::new();
        for image in self.seen.tree.images().filter(|image| image.program != 0) {
            let of_step = programs.entry(image.step).or_default();
            of_step.insert(texts.string(image.program));
        }
        self.seen
            .lifecycle
            .steps
            .iter()
            .map(move |(step, state)| Step {
                id: self.step_id(*step),
                number: state.number,
                name: texts.string(state.name),
                name_source: state.name_source,
                action: texts.string(state.action),
                scaffolding: state.scaffolding,
                started_at: state.started_ms.and_then(|at| self.time(at)),
                ended_at: state.ended_ms.and_then(|at| self.time(at)),
                programs: programs.remove(step).into_iter().flatten().collect(),
            })
    }
}
