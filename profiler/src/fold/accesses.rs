//! What was done to files and to other processes. The agent has already left out the repeats.

use prost::Message;
use runprint_model::v1::Accessed;

use super::{gaps::Gaps, limits, processes::Process, texts::Texts, tree::ProcessTree};

#[derive(Clone, Copy, Message)]
pub struct AccessState {
    #[prost(message, required, tag = "1")]
    pub by: Process,
    #[prost(int32, tag = "2")]
    pub kind: i32,
    #[prost(uint32, tag = "3")]
    pub name: u32,
    #[prost(uint32, tag = "4")]
    pub path: u32,
    #[prost(int32, tag = "5")]
    pub way: i32,
    #[prost(message, optional, tag = "6")]
    pub writer: Option<Process>,
    #[prost(uint64, tag = "7")]
    pub first_ms: u64,
}

#[derive(Clone, Message)]
pub struct Accesses {
    #[prost(message, repeated, tag = "1")]
    pub all: Vec<AccessState>,
    #[prost(uint64, optional, tag = "2")]
    root_reached_ms: Option<u64>,
}

impl Accesses {
    pub fn add(
        &mut self,
        event: &Accessed,
        at_ms: u64,
        tree: &ProcessTree,
        texts: &mut Texts,
        gaps: &mut Gaps,
    ) {
        if event.reaches_root {
            self.root_reached_ms.get_or_insert(at_ms);
        }
        if self.all.len() >= limits::ACCESSES {
            return gaps.limit("accesses");
        }
        self.all.push(AccessState {
            by: tree.process(event.process),
            kind: event.kind,
            name: texts.intern(&event.name, gaps),
            path: texts.intern(&event.path, gaps),
            way: event.way,
            writer: (event.writer != 0).then(|| tree.process(event.writer)),
            first_ms: at_ms,
        });
    }

    /// Once the job has got at its root's memory, what the root does may be the job's doing.
    pub fn trusts_root_at(&self, at_ms: u64) -> bool {
        self.root_reached_ms.is_none_or(|reached| at_ms < reached)
    }

    pub fn memory_bytes(&self) -> usize {
        self.all.capacity() * size_of::<AccessState>()
    }
}
