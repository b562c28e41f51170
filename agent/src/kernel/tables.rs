//! The agent's side of the probes' maps.

use aya::{
    Pod,
    maps::{Array, HashMap, MapData},
};
use runprint_model::text;

use super::{
    abi::{self, Actor, KNOWN_NAME_BYTES, ProcessDetails, RingRecord, Share, Unit},
    marks::Marks,
    probes::Probes,
};

/// A process in scope, as the task scan found it or as it opened a job.
#[derive(Debug, Clone)]
pub struct Task {
    /// Its unit is 0 if it has no tag. `pid_level` is the process's own.
    pub tag: Actor,
    pub process: ProcessDetails,
    pub program: Vec<u8>,
    /// Leaf first.
    pub cgroup_path: Vec<String>,
}

pub struct Tables {
    pub probes: Probes,
    control: Array<MapData, u64>,
    tags: HashMap<MapData, u32, Actor>,
    units: HashMap<MapData, u64, Unit>,
    bound_units: HashMap<MapData, u64, u8>,
    shares: HashMap<MapData, u64, Share>,
    marks: Array<MapData, [u16; abi::MARK_SLOTS]>,
    marks_rounds: Array<MapData, u64>,
}

impl Tables {
    pub(super) fn new(
        mut probes: Probes,
        names: &[(String, u8)],
        proxy_ports: &[u16],
    ) -> anyhow::Result<Self> {
        let mut take = |name: &'static str| probes.take_map(name);
        let names = names.iter().map(|(name, known)| (name_key(name), *known));
        replace(take("known_names")?.try_into()?, &names.collect::<Vec<_>>())?;
        let ports = proxy_ports.iter().map(|port| (*port, 1));
        replace(take("proxy_ports")?.try_into()?, &ports.collect::<Vec<_>>())?;
        Ok(Self {
            control: take("control")?.try_into()?,
            tags: take("tags")?.try_into()?,
            units: take("units")?.try_into()?,
            bound_units: take("bound_units")?.try_into()?,
            shares: take("shares")?.try_into()?,
            marks: take("marks")?.try_into()?,
            marks_rounds: take("marks_rounds")?.try_into()?,
            probes,
        })
    }

    pub fn control(&self, slot: u32) -> u64 {
        self.control.get(&slot, 0).unwrap_or(0)
    }

    pub fn set_control(&mut self, slot: u32, value: u64) {
        self.control
            .set(slot, value, 0)
            .expect("the slot is in the array");
    }

    pub fn set_marks<'a>(&mut self, marks: impl IntoIterator<Item = &'a Marks>) {
        self.marks
            .set(0, Marks::table(marks), 0)
            .expect("the array has one slot");
    }

    /// How often the probes have asked for more marks. Read it before the ring.
    pub fn marks_asked(&self) -> u64 {
        self.marks_rounds.get(&abi::MARKS_ASKED, 0).unwrap_or(0)
    }

    /// Says that the marks have all that came of so many requests.
    pub fn answer_for_marks(&mut self, asked: u64) {
        let answered = self.marks_rounds.set(abi::MARKS_ANSWERED, asked + 1, 0);
        answered.expect("the slot is in the array");
    }

    /// False if the table is full.
    pub fn set_tag(&mut self, tag: &Actor) -> bool {
        self.tags.insert(tag.tgid, tag, 0).is_ok()
    }

    /// Removes the process's tag, unless the pid has since gone to another.
    pub fn remove_tag(&mut self, tgid: u32, unit: u64) {
        if self.tags.get(&tgid, 0).is_ok_and(|tag| tag.unit == unit) {
            // It may exit first, which does the same.
            let _ = self.tags.remove(&tgid);
        }
    }

    pub fn unit(&self, id: u64) -> Option<Unit> {
        self.units.get(&id, 0).ok()
    }

    /// False if the table is full.
    pub fn open_unit(&mut self, id: u64) -> bool {
        self.units.insert(id, Unit::default(), 0).is_ok()
    }

    /// Says that the unit is a container of `owner`: no root in it opens a job, and it draws on
    /// that job's share of the ring.
    pub fn bind_unit(&mut self, id: u64, owner: u64) {
        // Without it, such a root is a gap.
        let _ = self.bound_units.insert(id, 1, 0);
        // Without this, it keeps a share of its own.
        let share = Share {
            owner,
            ..Share::default()
        };
        let _ = self.shares.insert(id, share, 0);
    }

    /// Stops the probes from reporting on the unit, and returns its final counts.
    pub fn close_unit(&mut self, id: u64) -> Option<Unit> {
        // Not every unit is bound.
        let _ = self.bound_units.remove(&id);
        let unit = self.unit(id)?;
        self.units.remove(&id).ok().map(|()| unit)
    }

    /// Undoes the opening of a unit that is no job's.
    pub fn dismiss(&mut self, first: &Actor) {
        self.close_unit(first.unit);
        self.remove_tag(first.tgid, first.unit);
    }

    pub fn scan(&mut self) -> anyhow::Result<Vec<Task>> {
        let output = self.probes.scan()?;
        let mut tasks = Vec::new();
        let mut rest = output.as_slice();
        while let Some((record, data, following)) = RingRecord::read(rest) {
            let mut names = abi::names(data);
            tasks.push(Task {
                tag: record.actor,
                process: record.process,
                program: names.next().unwrap_or_default().to_vec(),
                cgroup_path: names.map(text::from_job).collect(),
            });
            rest = following;
        }
        Ok(tasks)
    }
}

/// A name as the probes read it: cut to fit, with a closing NUL.
fn name_key(name: &str) -> [u8; KNOWN_NAME_BYTES] {
    let mut key = [0; KNOWN_NAME_BYTES];
    for (slot, byte) in key[..KNOWN_NAME_BYTES - 1].iter_mut().zip(name.bytes()) {
        *slot = byte;
    }
    key
}

/// Adds before it removes, since an earlier agent's probes may be reading the map.
fn replace<K: Pod + PartialEq>(
    mut map: HashMap<MapData, K, u8>,
    entries: &[(K, u8)],
) -> anyhow::Result<()> {
    for (key, value) in entries {
        map.insert(key, value, 0)?;
    }
    for key in map.keys().collect::<Result<Vec<_>, _>>()? {
        if !entries.iter().any(|(wanted, _)| *wanted == key) {
            map.remove(&key)?;
        }
    }
    Ok(())
}
