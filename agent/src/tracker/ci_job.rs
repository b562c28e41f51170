//! What the tracker asks of whatever runs jobs.

use runprint_model::v1::{GapKind, JobResult};

use crate::{
    kernel::{RootProgram, Task},
    sensors::{
        JobSensors,
        processes::{ContainerEntry, Exec, PodName, Starters, Tie},
    },
};

/// The point from which a record that a job's own step began speaks for the job.
#[derive(Debug, PartialEq, Eq)]
pub struct DeclaredStart {
    pub earlier_steps: Vec<String>,
    pub gaps: Vec<(GapKind, &'static str)>,
}

/// From when a root has been watched.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sighting {
    FromStart,
    /// Its start woke the probes, so its first system calls may have gone unseen.
    OnWaking,
    /// It has run unobserved.
    Late,
}

/// One job, as its CI system tells of it. The defaults are those of a system that tells nothing.
#[expect(unused_variables, reason = "the defaults name their arguments")]
pub trait CiJob: Sized {
    type Settings;
    /// With none, the one job is the first program that is executed in scope.
    const ROOT: Option<RootProgram> = None;
    /// What is kept of the environment of a step's or a container's first program.
    const VARIABLES: &[&str] = &[];
    /// What a gap calls another job's root that starts within this job.
    const OTHER_ROOT: &str = "another job";

    /// Whether the job of this root is to be recorded.
    fn accepts(settings: &Self::Settings, root: &Task) -> bool {
        true
    }

    /// For a root that has run unobserved. With none, its record is incomplete.
    fn declared_start(settings: &Self::Settings, root: &Task) -> Option<DeclaredStart> {
        None
    }

    /// Introduces the root to the sensors.
    fn begin(
        settings: &Self::Settings,
        sensors: &mut JobSensors,
        root: &Task,
        pod: Option<PodName>,
        sighting: Sighting,
    ) -> Self;

    /// Takes a write to the root's log, or a further chunk of one.
    fn root_wrote(&mut self, sensors: &mut JobSensors, bytes: &[u8], continues_write: bool) {}

    /// Comes before the sensors see the exec, so that a step is named first.
    fn before_exec(&mut self, sensors: &mut JobSensors, exec: &Exec) {}

    /// Comes once a second.
    fn upkeep(&mut self, sensors: &mut JobSensors) {}

    /// Whether it starts containers in a way that the sensors do not see.
    fn starts_containers(&self) -> bool {
        false
    }

    fn tie(&mut self, sensors: &JobSensors, entry: &ContainerEntry) -> Option<Tie> {
        None
    }

    /// Comes for each entry that is tied to the job, in whatever way.
    fn admit(&mut self, sensors: &JobSensors, entry: &ContainerEntry) -> Starters {
        Starters::default()
    }

    /// Whether a restart now would lose part of a message.
    fn is_mid_message(&self) -> bool {
        false
    }

    fn result(&self) -> Option<JobResult> {
        None
    }

    /// States what is missing at the job's end.
    fn finish(&self, sensors: &mut JobSensors) {}
}
