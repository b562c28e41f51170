//! Finds jobs among the processes that are running.

use std::collections::{BTreeMap, HashMap};

use crate::kernel::{RootProgram, Task};

/// Each root that is below no other, with its descendants.
pub fn running_jobs(
    tasks: &[Task],
    root: RootProgram,
) -> impl Iterator<Item = (&Task, Vec<&Task>)> {
    let by_tgid: HashMap<_, _> = tasks.iter().map(|task| (task.tag.tgid, task)).collect();
    let parent_of = |task: &&Task| by_tgid.get(&task.process.parent_tgid).copied();
    let is_root = |task: &&Task| {
        task.program == root.name.as_bytes()
            && parent_of(task).is_some_and(|parent| parent.program == root.parent.as_bytes())
    };
    let mut jobs = BTreeMap::new();
    for task in tasks {
        // Bounded, since pids reused during the scan could close a loop.
        let ancestry = std::iter::successors(Some(task), parent_of).take(tasks.len());
        if let Some(root) = ancestry.filter(is_root).last() {
            let (_, descendants) = jobs.entry(root.tag.tgid).or_insert((root, Vec::new()));
            descendants.extend((task.tag.tgid != root.tag.tgid).then_some(task));
        }
    }
    jobs.into_values()
}
