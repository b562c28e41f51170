//! Every process of a job, by its number.
//!
//! Events may name a process long after its exit, so none is forgotten. Instead a page whose
//! processes have all exited is packed to about four bytes each, which is also how a
//! checkpoint stores it. Pages exist only where numbers do, so a huge number costs one page.

use std::collections::HashMap;

use foldhash::fast::RandomState;
use prost::Message;

use super::{gaps::Gaps, limits};

const PAGE: u32 = 64;
/// What the table spends on a page besides its content.
const ENTRY_BYTES: usize = 64;

/// A process at one moment. The default is a process of which nothing is known.
#[derive(Clone, Copy, PartialEq, Eq, Message)]
pub struct Process {
    #[prost(uint32, tag = "1")]
    pub pid: u32,
    #[prost(uint32, tag = "2")]
    pub image: u32,
    #[prost(uint32, tag = "3")]
    pub step: u32,
    /// False while it is a fork that is shown as its parent.
    #[prost(bool, tag = "4")]
    pub owns_image: bool,
    #[prost(bool, tag = "5")]
    pub running: bool,
}

type Slots = [Process; PAGE as usize];

#[derive(Clone, Message)]
struct Columns {
    /// Each as its difference from the one before.
    #[prost(sint32, repeated, tag = "1")]
    pids: Vec<i32>,
    #[prost(uint32, repeated, tag = "2")]
    images: Vec<u32>,
    /// The step, above a bit each for `owns_image` and `running`.
    #[prost(uint64, repeated, tag = "3")]
    states: Vec<u64>,
}

fn pack(slots: &Slots) -> Vec<u8> {
    let mut last = 0;
    let pids = slots.iter().map(|process| {
        let before = std::mem::replace(&mut last, process.pid);
        process.pid.wrapping_sub(before).cast_signed()
    });
    let states = slots.iter().map(|process| {
        u64::from(process.step) << 2
            | u64::from(process.owns_image) << 1
            | u64::from(process.running)
    });
    let columns = Columns {
        pids: pids.collect(),
        images: slots.iter().map(|process| process.image).collect(),
        states: states.collect(),
    };
    columns.encode_to_vec()
}

fn unpack(packed: &[u8]) -> Option<Slots> {
    let columns = Columns::decode(packed).ok()?;
    let (mut slots, mut pid) = ([Process::default(); PAGE as usize], 0_u32);
    for (index, slot) in slots.iter_mut().enumerate() {
        pid = pid.wrapping_add_signed(*columns.pids.get(index)?);
        let state = columns.states.get(index)?;
        *slot = Process {
            pid,
            image: *columns.images.get(index)?,
            step: (state >> 2).try_into().ok()?,
            owns_image: state & 2 != 0,
            running: state & 1 != 0,
        };
    }
    Some(slots)
}

/// Which of the two a page is follows from its content, so a restored table has the same size.
#[derive(Debug, Clone)]
enum Page {
    Open(Box<Slots>),
    Exited(Box<[u8]>),
}

impl Page {
    fn new(slots: &Slots) -> Self {
        if have_all_exited(slots) {
            Self::Exited(pack(slots).into())
        } else {
            Self::Open(Box::new(*slots))
        }
    }

    fn slots(&self) -> Slots {
        match self {
            Self::Open(slots) => **slots,
            Self::Exited(packed) => unpack(packed).expect("the table packed it"),
        }
    }

    fn bytes(&self) -> usize {
        ENTRY_BYTES
            + match self {
                Self::Open(_) => size_of::<Slots>(),
                Self::Exited(packed) => packed.len(),
            }
    }
}

/// From the end, which is where a page that is still filling shows it.
fn have_all_exited(slots: &Slots) -> bool {
    let has_exited = |process: &Process| !process.running && *process != Process::default();
    slots.iter().rev().all(has_exited)
}

#[derive(Clone, Message)]
pub struct SavedPage {
    #[prost(uint32, tag = "1")]
    number: u32,
    /// A `Columns`.
    #[prost(bytes = "vec", tag = "2")]
    packed: Vec<u8>,
}

#[derive(Debug, Clone, Default)]
pub struct ProcessTable {
    pages: HashMap<u32, Page, RandomState>,
    bytes: usize,
}

fn locate(number: u32) -> (u32, usize) {
    (number / PAGE, (number % PAGE) as usize)
}

impl ProcessTable {
    pub fn get(&self, number: u32) -> Process {
        let (page, slot) = locate(number);
        match self.pages.get(&page) {
            Some(Page::Open(slots)) => slots[slot],
            Some(page) => page.slots()[slot],
            None => Process::default(),
        }
    }

    /// `process` is running. Number 0 stands for no process, and stays unknown.
    pub fn start(&mut self, number: u32, process: Process, gaps: &mut Gaps) {
        let (page, slot) = locate(number);
        match self.pages.get_mut(&page) {
            _ if number == 0 => {}
            _ if number as usize > limits::PROCESSES => gaps.limit("processes"),
            Some(Page::Open(slots)) => slots[slot] = process,
            _ if self.bytes >= limits::PROCESS_TABLE_BYTES => gaps.limit("processes"),
            known => {
                let mut slots = known.map_or([Process::default(); _], |known| known.slots());
                slots[slot] = process;
                self.put(page, Page::new(&slots));
            }
        }
    }

    pub fn exit(&mut self, number: u32) {
        let (page, slot) = locate(number);
        if let Some(Page::Open(slots)) = self.pages.get_mut(&page) {
            slots[slot].running = false;
            if have_all_exited(slots) {
                let packed = Page::new(slots);
                self.put(page, packed);
            }
        }
    }

    fn put(&mut self, number: u32, page: Page) {
        self.bytes += page.bytes();
        self.bytes -= self.pages.insert(number, page).map_or(0, |old| old.bytes());
    }

    fn in_order(&self) -> Vec<(u32, &Page)> {
        let mut pages: Vec<_> = self.pages.iter().map(|(at, page)| (*at, page)).collect();
        pages.sort_unstable_by_key(|(at, _)| *at);
        pages
    }

    /// In the order of their numbers.
    pub fn running(&self) -> impl Iterator<Item = Process> {
        let slots = self
            .in_order()
            .into_iter()
            .flat_map(|(_, page)| match page {
                Page::Open(slots) => &slots[..],
                Page::Exited(_) => &[],
            });
        slots.copied().filter(|process| process.running)
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn save(&self) -> Vec<SavedPage> {
        let save = |(number, page): (u32, &Page)| SavedPage {
            number,
            packed: match page {
                Page::Open(slots) => pack(slots),
                Page::Exited(packed) => packed.to_vec(),
            },
        };
        self.in_order().into_iter().map(save).collect()
    }

    /// `None` if a page is damaged or a process's image is not below `images`.
    pub fn restore(pages: &[SavedPage], images: u32) -> Option<Self> {
        let mut table = Self::default();
        for page in pages {
            let slots = unpack(&page.packed)?;
            if slots.iter().any(|process| process.image >= images) {
                return None;
            }
            table.put(page.number, Page::new(&slots));
        }
        Some(table)
    }
}
