//! The command as a job of one step, below a root that stands for `record` itself.

use runprint_model::{
    text,
    v1::{Exec, Fork, Origin, StepNameSource, StepNamed, event::Kind},
};

use crate::{
    kernel::{Task, abi::Actor},
    sensors::{
        JobSensors,
        processes::{PodName, Process, adoption},
    },
    tracker::{CiJob, Sighting},
};

pub struct CommandJob;

impl CiJob for CommandJob {
    /// The step's name.
    type Settings = Vec<u8>;

    fn begin(
        step_name: &Vec<u8>,
        sensors: &mut JobSensors,
        command: &Task,
        _: Option<PodName>,
        _: Sighting,
    ) -> Self {
        let here = std::env::current_dir().unwrap_or_default();
        let checkout = here
            .ancestors()
            .find(|folder| folder.join(".git/index").exists());
        sensors.files.site.set_workspace(checkout.unwrap_or(&here));
        if checkout.is_some() {
            sensors
                .files
                .site
                .notice_index(&[".git".into(), "index".into()], 0, &mut sensors.out);
        }

        let (table, out) = (&mut sensors.processes.table, &mut sensors.out);
        let (this, root) = (
            Actor::default(),
            adoption(Origin::Root, std::process::id(), "runprint"),
        );
        let parent = table.adopt(&this, root, out).number;
        // `record` itself is no survivor.
        table.exit(this.tgid, out);

        let step = table.step_number(command.tag.step);
        let process = table
            .insert(
                &command.tag,
                Process {
                    program: text::from_job(&command.program).into(),
                    ..Process::default()
                },
            )
            .number;
        out.push(Kind::Fork(Fork {
            process,
            parent,
            pid: command.process.pid,
            step,
        }));
        out.push(Kind::StepNamed(StepNamed {
            step,
            number: 1,
            name: step_name.clone(),
            source: StepNameSource::Command.into(),
            ..StepNamed::default()
        }));
        out.set_time(command.tag.stamp);
        out.push(Kind::Exec(Exec {
            process,
            program: command.program.clone(),
            ..Exec::default()
        }));
        Self
    }
}
