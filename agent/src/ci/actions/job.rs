//! A job of the Actions runner: a Worker that a Listener started.

use std::{collections::HashMap, path::PathBuf};

use runprint_model::v1::{GapKind, JobIdentified, JobResult, Origin, Run, event::Kind};
use serde::{Deserialize, Serialize};

use super::{
    pods::Pods,
    runner::{self, Installation, step_token},
    worker::Worker,
    workers::Workers,
};
use crate::{
    batcher::Batcher,
    kernel::{RootProgram, Task},
    procfs::Proc,
    sensors::{
        JobSensors,
        processes::{ContainerEntry, Exec, PodName, Starters, Tie, adoption},
    },
    tracker::{CiJob, DeclaredStart, Sighting},
};

const MAX_STEPS: usize = 4096;

#[derive(Debug, Serialize, Deserialize)]
pub struct ActionsJob {
    worker: Worker,
    /// Empty if its files could not be read.
    runner_name: String,
    /// The Worker's pid, if its log has to be read from disk because we came late.
    catching_up_with: Option<u32>,
    /// The Worker logs its job's message before any step. So if that was heard, the probes woke in time.
    #[serde(default)]
    woke_probes: bool,
    #[serde(default)]
    work_folder: Option<PathBuf>,
    pods: Pods,
    /// The first process of each step, by the step's token.
    steps: HashMap<String, u32>,
    /// The action of the step that began last. Empty if it has none.
    #[serde(skip)]
    running_action: String,
}

impl CiJob for ActionsJob {
    type Settings = Workers;
    const ROOT: Option<RootProgram> = Some(RootProgram {
        name: runner::WORKER,
        parent: runner::LISTENER,
        log_prefix: *runner::LOG_PREFIX,
        diagnostics_socket: runner::DIAGNOSTICS_SOCKET,
    });
    const VARIABLES: &[&str] = runner::VARIABLES;
    const OTHER_ROOT: &str = "another runner's Worker";

    fn accepts(workers: &Workers, worker: &Task) -> bool {
        workers.has(worker.process.agent_pid)
    }

    fn declared_start(workers: &Workers, _: &Task) -> Option<DeclaredStart> {
        workers.caller()?.start()
    }

    fn begin(
        workers: &Workers,
        sensors: &mut JobSensors,
        worker: &Task,
        pod: Option<PodName>,
        sighting: Sighting,
    ) -> Self {
        let root = adoption(Origin::Root, worker.process.pid, runner::WORKER);
        sensors
            .processes
            .table
            .adopt(&worker.tag, root, &mut sensors.out);
        let (site, installed) = (
            &mut sensors.files.site,
            Installation::of(Proc(worker.process.agent_pid)),
        );
        runner::ACTIONS_FOLDER.clone_into(&mut site.actions_folder);
        let (name, work_folder) = installed.map_or((None, None), |it| {
            site.set_runner(&it.folder, it.own_files);
            (it.name, it.work_folder)
        });
        let name = workers.caller().map(|it| it.runner_name.clone()).or(name);
        if name.is_none() {
            let job = sensors.out.job_id();
            tracing::warn!(%job, "cannot read the runner's files: it has ended, or the agent may not");
        }
        Self {
            worker: Worker::new(name.is_some()),
            runner_name: name.unwrap_or_default(),
            catching_up_with: (sighting == Sighting::Late).then_some(worker.process.agent_pid),
            woke_probes: sighting == Sighting::OnWaking,
            work_folder,
            pods: Pods::new(pod),
            steps: HashMap::new(),
            running_action: String::new(),
        }
    }

    fn root_wrote(&mut self, sensors: &mut JobSensors, bytes: &[u8], continues_write: bool) {
        let run = self.worker.wrote(bytes, continues_write);
        self.identify(run, &mut sensors.out);
        self.check_pods(false, &mut sensors.out);
    }

    fn before_exec(
        &mut self,
        JobSensors {
            processes,
            files,
            out,
            ..
        }: &mut JobSensors,
        exec: &Exec,
    ) {
        let Some(process) = processes.table.beginning_step(exec.record) else {
            return;
        };
        let (environment, number) = (&exec.environment, process.number);
        let workspace = runner::workspace(environment, self.work_folder.as_deref());
        if let Some(workspace) = workspace.filter(|_| !files.site.has_workspace()) {
            files.site.set_workspace(&workspace);
        }
        let named = self.worker.name_step(process.begins_step, environment);
        process.is_scaffolding = named.scaffolding;
        if !named.scaffolding && std::mem::take(&mut self.woke_probes) && !self.worker.has_message()
        {
            out.gap(GapKind::StartedLate, "the agent was slow to wake");
        }
        self.running_action = environment.text(runner::ACTION_REPOSITORY_VARIABLE);
        let token = step_token(environment).filter(|_| self.steps.len() < MAX_STEPS);
        self.steps.extend(token.map(|token| (token, number)));
        let run = self.worker.identity_from(environment);
        self.identify(run, out);
        if !environment
            .text(runner::CONTAINER_HOOKS_VARIABLE)
            .is_empty()
        {
            self.pods
                .note_caller(exec.record.actor.tgid, number, &processes.table);
            if !self.pods.expects_some() {
                out.gap(GapKind::DaemonNotFollowed, "the runner's container hooks");
            }
        }
        out.push(Kind::StepNamed(named));
    }

    /// For a job that began before us, reads its log on disk until that has the job message.
    fn upkeep(&mut self, sensors: &mut JobSensors) {
        let pid = self
            .catching_up_with
            .filter(|_| !self.worker.is_identified());
        if let Some(log) = pid.and_then(|pid| Proc(pid).read_open_file(runner::LOG_PREFIX)) {
            let run = self.worker.catch_up(&zeroize::Zeroizing::new(log));
            self.identify(run, &mut sensors.out);
        }
    }

    fn starts_containers(&self) -> bool {
        self.pods.expects_some()
    }

    fn tie(
        &mut self,
        JobSensors { processes, .. }: &JobSensors,
        entry: &ContainerEntry,
    ) -> Option<Tie> {
        if let Some(pod) = entry.pod {
            if let Some(name) = &entry.pod_name {
                self.pods.claim(pod, name);
            }
            return self.pods.has(pod).then_some(Tie::MadePod);
        }
        // Any container can be given a copy of a step's variables, so they tie only one that a
        // daemon of the host may have started for the job.
        let may_have = processes.containers.pod.is_none() || processes.daemons.has_shared_daemon;
        self.step_of(entry).and(may_have.then_some(Tie::StepToken))
    }

    fn admit(&mut self, sensors: &JobSensors, entry: &ContainerEntry) -> Starters {
        Starters {
            step: self.step_of(entry),
            caller: entry
                .pod
                .and_then(|pod| self.pods.serve_caller(pod, &sensors.processes.table)),
        }
    }

    fn is_mid_message(&self) -> bool {
        self.worker.is_mid_entry()
    }

    fn result(&self) -> Option<JobResult> {
        self.worker.result()
    }

    fn finish(&self, JobSensors { out, .. }: &mut JobSensors) {
        self.check_pods(true, out);
        for action in self.worker.actions.unresolved() {
            out.push(Kind::Installed(action));
        }
        if !self.worker.is_identified() {
            out.gap(GapKind::IdentityUnknown, "");
        }
        // Whatever killed the Worker may go on, now unobserved.
        if self.worker.result().is_none() {
            out.gap(
                GapKind::EndNotSeen,
                "the Worker exited before the job was over",
            );
        }
    }
}

impl ActionsJob {
    /// Takes the word of this action's step, and of no other, that the job is over.
    pub fn declare_end(&mut self, action: &str, result: JobResult) -> bool {
        let is_its_step = self.running_action.eq_ignore_ascii_case(action);
        if is_its_step {
            self.worker.declare_result(result);
        }
        is_its_step
    }

    /// Also reports the actions that the log has named since the last call.
    fn identify(&mut self, run: Option<Run>, out: &mut Batcher) {
        for action in self.worker.actions.take_news() {
            out.push(Kind::Installed(action));
        }
        let Some(mut run) = run else { return };
        if !self.runner_name.is_empty() {
            run.runner_name.clone_from(&self.runner_name);
        }
        out.push(Kind::JobIdentified(JobIdentified { run: Some(run) }));
        out.hurry();
    }

    fn step_of(&self, entry: &ContainerEntry) -> Option<u32> {
        self.steps
            .get(&step_token(&entry.exec.environment)?)
            .copied()
    }

    fn check_pods(&self, is_over: bool, out: &mut Batcher) {
        if let Some(detail) = self.pods.lacks(self.worker.hooks, is_over) {
            out.gap(GapKind::DaemonNotFollowed, detail);
        }
    }
}
