//! Decides what each reported path or process is, if it is anything.

use runprint_model::{
    text,
    v1::{AccessKind, AccessWay, Accessed, Exec, GapKind, event::Kind},
    watched,
};
use serde::{Deserialize, Serialize};

use super::{
    catalog::{CREDENTIALS, PLACES, lies_in_package},
    deeds::{Deed, Deeds},
    installs::Installs,
    pattern::PathPattern,
    programs::{Scripts, Writers},
    site::{Names, Site},
};
use crate::{
    batcher::Batcher,
    kernel::abi::{self, RingRecord},
    procfs::Proc,
    sensors::processes::{Process, ProcessTable},
};

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct FileSensor {
    pub site: Site,
    writers: Writers,
    #[serde(default)]
    installs: Installs,
    #[serde(skip)]
    scripts: Scripts,
    #[serde(skip)]
    deeds: Deeds,
    /// The time and process of the last record that meant something. A file may be reported under
    /// several paths, and the first that does counts.
    #[serde(skip)]
    settled: (u64, u32),
}

/// A path's record, with the process behind it.
struct Reported<'a> {
    record: &'a RingRecord,
    by: &'a Process,
    path: Names,
}

impl FileSensor {
    pub fn new(viewer: Proc) -> Self {
        Self {
            site: Site::seen_by(viewer),
            ..Self::default()
        }
    }

    /// `custom` are the operator's credentials.
    pub fn handle(
        &mut self,
        record: &RingRecord,
        data: &[u8],
        custom: &[PathPattern],
        table: &mut ProcessTable,
        out: &mut Batcher,
    ) {
        if !(abi::EVENT_PATH..=abi::EVENT_FILE_THROUGH_URING).contains(&record.kind) {
            return;
        }
        let (by, deed) = (
            table.resolve(&record.actor, out),
            (record.time, record.actor.tgid),
        );
        match record.kind {
            _ if by.is_scaffolding || self.settled == deed => {}
            abi::EVENT_WRITER => self.writers.add(record.access().writer, &by),
            abi::EVENT_TARGET => self.reach(record, data, &by, table, out),
            abi::EVENT_FILE_THROUGH_URING => out.gap(GapKind::FileUnknown, "through io_uring"),
            _ => {
                if self.use_path(record, data, &by, custom, table, out) {
                    self.settled = deed;
                }
            }
        }
    }

    /// Call it once a second, and at the job's end.
    pub fn upkeep(&mut self, is_last: bool, out: &mut Batcher) {
        self.installs.read_versions(&mut self.site, is_last, out);
    }

    /// One job sees only itself, so a process outside it has no name unless it is the runner's.
    fn reach(
        &mut self,
        record: &RingRecord,
        data: &[u8],
        by: &Process,
        table: &ProcessTable,
        out: &mut Batcher,
    ) {
        let access = record.access();
        let program = text::from_job(abi::names(data).next().unwrap_or_default());
        let own = table
            .get(access.target)
            .filter(|it| !it.is_hosts && it.serves == 0);
        let is_root = own.is_some_and(|it| it.number == table.root);
        let is_runners = [abi::KNOWN_ROOT, abi::KNOWN_ROOTS_PARENT]
            .map(u32::from)
            .contains(&access.target_known);
        let (name, path) = match own {
            _ if is_runners && (is_root || own.is_none()) => (program, String::new()),
            // .NET's own tools use the sockets of their own processes.
            _ if access.way == abi::WAY_DIAGNOSTICS => return,
            Some(_) => (watched::JOB_PROCESS.to_owned(), program),
            None => (watched::OTHER_PROCESS.to_owned(), String::new()),
        };
        let way = match access.way {
            _ if record.has(abi::FLAG_FAILED) => AccessWay::Tried,
            abi::WAY_PROCESS_VM => AccessWay::ProcessVm,
            abi::WAY_PTRACE => AccessWay::Ptrace,
            abi::WAY_DIAGNOSTICS => AccessWay::DiagnosticsSocket,
            _ => AccessWay::Opened,
        };
        let kind = match access.way {
            abi::WAY_ENVIRONMENT_FILE => AccessKind::Environment,
            _ => AccessKind::Memory,
        };
        let reaches_root = is_root && kind == AccessKind::Memory && way != AccessWay::Tried;
        let more = Accessed {
            reaches_root,
            ..Accessed::default()
        };
        self.deeds.tell(
            Deed {
                kind,
                name,
                path,
                way,
            },
            by,
            [record.actor.step, 0],
            &more,
            out,
        );
    }

    /// Whether the path meant something.
    fn use_path(
        &mut self,
        record: &RingRecord,
        data: &[u8],
        by: &Process,
        custom: &[PathPattern],
        table: &mut ProcessTable,
        out: &mut Batcher,
    ) -> bool {
        let mut parts = data.split(|byte| *byte == 0).map(text::from_job);
        let (text, target) = (
            parts.next().unwrap_or_default(),
            parts.next().unwrap_or_default(),
        );
        let mut base: Names = parts.filter(|name| !name.is_empty()).collect();
        base.reverse();
        let seen = Reported {
            record,
            by,
            path: self.site.resolve(&base, &text),
        };
        if [abi::WAY_INSTALL, abi::WAY_MOVE_TO, abi::WAY_LINK_TO].contains(&record.access().way) {
            let is_contained = by.container != 0 || by.is_contained;
            self.installs
                .notice(&seen.path, is_contained, &self.site, out);
        }
        let way = match record.access().way {
            abi::WAY_INSTALL => return true,
            abi::WAY_EXECUTE => return self.run(&seen, out),
            abi::WAY_INTERPRET => {
                self.name_script(&seen, table, out);
                self.run(&seen, out);
                return true;
            }
            abi::WAY_READ if record.has(abi::FLAG_FAILED) => {
                return self.read(&seen, AccessWay::Tried, custom, out);
            }
            abi::WAY_READ => return self.read(&seen, AccessWay::Opened, custom, out),
            abi::WAY_WRITE => return self.change(&seen, AccessWay::Written, out),
            abi::WAY_REMOVE => AccessWay::Removed,
            abi::WAY_MOVE_FROM | abi::WAY_MOVE_TO => AccessWay::Moved,
            _ => AccessWay::Linked,
        };
        let is_source = [abi::WAY_MOVE_FROM, abi::WAY_LINK_FROM].contains(&record.access().way);
        let is_read = is_source && self.read(&seen, way, custom, out);
        let is_changed = self.change(&seen, way, out);
        self.note_consequences(&seen, &base, &target, out);
        is_read || is_changed
    }

    /// What a rename, link or removal means for later paths, and whether this one was in doubt.
    fn note_consequences(
        &mut self,
        seen: &Reported,
        base: &[String],
        target: &str,
        out: &mut Batcher,
    ) {
        let (Reported { record, by, path }, way) = (seen, seen.record.access().way);
        let names: Vec<_> = path.iter().map(String::as_str).collect();
        let is_hidden = matches!(
            &names[..],
            ["proc", _, "cwd", _, ..] | ["proc", _, "fd", _, _, ..] | ["dev", "fd", _, _, ..]
        );
        if is_hidden && ![abi::WAY_BIND, abi::WAY_LINK_FROM].contains(&way) {
            out.gap(GapKind::FileUnknown, "a change through a link in /proc");
        } else if !record.has(abi::FLAG_WHOLE_PATH) {
            out.gap(
                GapKind::FileUnknown,
                "a change under a path that is too long",
            );
        }
        if let Some(inside) = self
            .site
            .in_workspace(path)
            .filter(|_| way == abi::WAY_MOVE_TO && is_git(by))
        {
            self.site.notice_index(inside, record.actor.step, out);
        }
        if target.is_empty() {
            return;
        }
        let from = if way == abi::WAY_SYMLINK {
            &path[..path.len().saturating_sub(1)]
        } else {
            base
        };
        let mut target = self.site.resolve(from, target);
        self.site.follow(&mut target);
        // What is later done through it would not show the folder's name.
        let led_to = Reported {
            path: target,
            ..*seen
        };
        let place = PLACES.find(&led_to.path, |it| it.leads_through(&led_to.path));
        if let Some(place) = place.filter(|it| self.counts(it, &led_to)) {
            self.tell(&led_to, AccessKind::Change, place, AccessWay::Linked, out);
        }
        if !self.site.add_alias(path, led_to.path) {
            out.gap(GapKind::LimitReached, "links into the workspace");
        }
    }

    /// What is tracked is no secret from the job.
    fn read(
        &mut self,
        seen: &Reported,
        way: AccessWay,
        custom: &[PathPattern],
        out: &mut Batcher,
    ) -> bool {
        let fits = |it: &PathPattern| {
            it.matches(&seen.path) || (way == AccessWay::Moved && it.leads_through(&seen.path))
        };
        let family = CREDENTIALS
            .find(&seen.path, fits)
            .or_else(|| custom.iter().any(fits).then_some(watched::CUSTOM));
        let family = family.filter(|_| !self.site.is_tracked(&seen.path));
        family
            .inspect(|family| self.tell(seen, AccessKind::Credential, family, way, out))
            .is_some()
    }

    fn change(&mut self, seen: &Reported, way: AccessWay, out: &mut Batcher) -> bool {
        let (path, may_be_folder) = (
            &seen.path,
            matches!(way, AccessWay::Moved | AccessWay::Linked),
        );
        let places = [
            PLACES.find(path, |it| {
                it.matches(path) || (may_be_folder && it.leads_through(path))
            }),
            self.site.is_tracked(path).then_some(watched::SOURCE),
            self.site.is_runners(path).then_some(watched::RUNNER),
        ];
        let place = places
            .into_iter()
            .flatten()
            .find(|it| self.counts(it, seen));
        place
            .inspect(|place| self.tell(seen, AccessKind::Change, place, way, out))
            .is_some()
    }

    /// Whether a change at this path is one of that place, and no part of checking out.
    fn counts(&self, place: &str, Reported { record, by, path }: &Reported) -> bool {
        let Some(inside) = self.site.in_workspace(path) else {
            return place != watched::WORKFLOW;
        };
        let checkout = self.site.checkout_step(inside);
        let is_checking_out = is_git(by) && checkout.is_none_or(|step| step == record.actor.step);
        let is_clearing = checkout.is_none() && record.access().way == abi::WAY_REMOVE;
        let fits = match place {
            watched::WORKFLOW => {
                let start = inside
                    .iter()
                    .rposition(|name| name == ".github")
                    .unwrap_or(0);
                start == 0 || self.site.is_checkout(&inside[..start])
            }
            // A repository's own `.bashrc` starts no shell.
            _ => [watched::SOURCE, watched::GIT_HOOK, watched::PYTHON_STARTUP].contains(&place),
        };
        fits && !is_checking_out && !is_clearing
    }

    fn tell(
        &mut self,
        seen: &Reported,
        kind: AccessKind,
        name: &str,
        way: AccessWay,
        out: &mut Batcher,
    ) {
        let (name, path) = (name.to_owned(), self.site.shown(&seen.path));
        let context = [seen.record.actor.step, 0];
        self.deeds.tell(
            Deed {
                kind,
                name,
                path,
                way,
            },
            seen.by,
            context,
            &Accessed::default(),
            out,
        );
    }

    fn name_script(&mut self, seen: &Reported, table: &mut ProcessTable, out: &mut Batcher) {
        let named = self.scripts.name(&seen.path, &mut self.site);
        if let Some(((number, script), process)) = named.zip(table.get_mut(seen.record.actor.tgid))
        {
            process.interpreted = number;
            out.push(Kind::Exec(Exec {
                process: process.number,
                program: process.program.as_bytes().to_vec(),
                script: None,
                interpreted: Some(script),
            }));
        }
    }

    /// A tracked file is in the diff, and a package's own scripts came with the package.
    fn run(&mut self, Reported { record, by, path }: &Reported, out: &mut Batcher) -> bool {
        let writer = self.writers.get(record.access().writer);
        let (name, way) = match (path.last(), writer) {
            (None, _) => (&*by.program, AccessWay::FromMemory),
            (_, None) => return true,
            _ if self.site.is_tracked(path) => return true,
            (Some(name), _) if record.access().way == abi::WAY_EXECUTE => {
                (name.as_str(), AccessWay::Executed)
            }
            (_, Some(writer)) if lies_in_package(path) && !writer.is_install_script => return true,
            (Some(name), _) => (name.as_str(), AccessWay::Interpreted),
        };
        let path = if path.is_empty() {
            String::new()
        } else {
            self.site.shown(path)
        };
        let deed = Deed {
            kind: AccessKind::WrittenProgram,
            name: name.to_owned(),
            path,
            way,
        };
        let (number, identity) = writer.map_or((0, 0), |it| (it.number, it.identity));
        let more = Accessed {
            writer: number,
            ..Accessed::default()
        };
        self.deeds
            .tell(deed, by, [record.actor.step, identity], &more, out);
        true
    }
}

/// A package's script that runs Git is checking nothing out.
fn is_git(process: &Process) -> bool {
    &*process.program == "git" && process.script.is_none()
}
