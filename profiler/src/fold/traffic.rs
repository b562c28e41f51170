//! Who contacted and who looked up what. Names and addresses are numbers in the job's `Texts`.

use std::collections::HashMap;

use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};
use prost::Message;
use runprint_model::v1::NameSource;

use super::{gaps::Gaps, limits, processes::Process, texts::number};

pub const TCP: u32 = 6;
pub const UDP: u32 = 17;

#[derive(Clone, Copy, PartialEq, Eq, Hash, Message)]
pub struct Flow {
    /// The process's number.
    #[prost(uint32, tag = "1")]
    pub process: u32,
    #[prost(uint32, tag = "2")]
    pub address: u32,
    #[prost(uint32, tag = "3")]
    pub protocol: u32,
    #[prost(uint32, tag = "4")]
    pub port: u32,
}

/// A flow under one of its process's programs.
#[derive(Clone, Copy, Message)]
pub struct Contact {
    #[prost(message, required, tag = "1")]
    pub flow: Flow,
    #[prost(message, required, tag = "2")]
    pub by: Process,
    #[prost(bool, tag = "3")]
    pub to_resolver: bool,
    #[prost(uint64, tag = "4")]
    pub first_ms: u64,
}

/// A name that a `Connect` or a `Claim` gave a contact.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Message)]
pub struct Naming {
    /// The contact's position.
    #[prost(uint32, tag = "1")]
    pub contact: u32,
    #[prost(uint32, tag = "2")]
    pub name: u32,
    #[prost(enumeration = "NameSource", tag = "3")]
    pub backing: i32,
    /// Where the process sent it. Absent for a `Connect`'s names.
    #[prost(enumeration = "NameSource", optional, tag = "4")]
    pub claimed_in: Option<i32>,
    #[prost(uint32, tag = "5")]
    pub target_port: u32,
}

#[derive(Clone, Copy, Message)]
struct TimedNaming {
    #[prost(message, required, tag = "1")]
    naming: Naming,
    #[prost(uint64, tag = "2")]
    first_ms: u64,
}

/// A name that was asked for, with the first process that did so from one place in the tree.
#[derive(Clone, Copy, Message)]
pub struct Question {
    #[prost(uint32, tag = "1")]
    pub name: u32,
    #[prost(message, required, tag = "2")]
    pub by: Process,
    #[prost(uint64, tag = "3")]
    pub first_ms: u64,
    /// The name without its search domain, or 0.
    #[prost(uint32, tag = "4")]
    pub short_name: u32,
}

impl Question {
    fn key(&self) -> [u32; 3] {
        [self.name, self.by.image, self.by.step]
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Message)]
pub struct Answer {
    /// The question's position.
    #[prost(uint32, tag = "1")]
    pub question: u32,
    #[prost(uint32, tag = "2")]
    pub address: u32,
}

#[derive(Debug, Clone, Default)]
pub struct Traffic {
    pub contacts: Vec<Contact>,
    latest: HashMap<Flow, u32, RandomState>,
    /// With the time at which each was first given.
    pub namings: IndexMap<Naming, u64, RandomState>,
    pub questions: IndexMap<[u32; 3], Question, RandomState>,
    pub answers: IndexSet<Answer, RandomState>,
}

impl Traffic {
    pub fn memory_bytes(&self) -> usize {
        /// An index map keeps each entry's hash and position.
        const INDEXED: usize = 2 * size_of::<usize>();
        self.contacts.capacity() * size_of::<Contact>()
            + self.latest.capacity() * size_of::<(Flow, u32)>()
            + self.namings.capacity() * (size_of::<(Naming, u64)>() + INDEXED)
            + self.questions.capacity() * (size_of::<([u32; 3], Question)>() + INDEXED)
            + self.answers.capacity() * (size_of::<Answer>() + INDEXED)
    }

    /// The position of the flow's newest contact.
    pub fn latest(&self, flow: Flow) -> Option<u32> {
        self.latest.get(&flow).copied()
    }

    /// The contact's position, or `None` if there is no room for it.
    pub fn contact(&mut self, contact: Contact, gaps: &mut Gaps) -> Option<u32> {
        if let Some(position) = self.latest(contact.flow) {
            let known = &mut self.contacts[position as usize];
            if known.by.image == contact.by.image {
                known.to_resolver &= contact.to_resolver;
                return Some(position);
            }
        }
        if self.contacts.len() >= limits::CONTACTS {
            gaps.limit("associations");
            return None;
        }
        let position = number(self.contacts.len());
        self.latest.insert(contact.flow, position);
        self.contacts.push(contact);
        Some(position)
    }

    pub fn name(&mut self, naming: Naming, at_ms: u64, gaps: &mut Gaps) {
        if self.namings.len() < limits::CONTACT_NAMES {
            self.namings.entry(naming).or_insert(at_ms);
        } else if !self.namings.contains_key(&naming) {
            gaps.limit("names of associations");
        }
    }

    /// The question's position, or `None` if there is no room for it.
    pub fn ask(&mut self, question: Question, gaps: &mut Gaps) -> Option<u32> {
        if let Some(position) = self.questions.get_index_of(&question.key()) {
            return Some(number(position));
        }
        if self.questions.len() >= limits::LOOKUPS {
            gaps.limit("lookups");
            return None;
        }
        Some(number(
            self.questions.insert_full(question.key(), question).0,
        ))
    }

    pub fn answer(&mut self, answer: Answer, gaps: &mut Gaps) {
        if self.answers.len() < limits::LOOKUP_ADDRESSES {
            self.answers.insert(answer);
        } else if !self.answers.contains(&answer) {
            gaps.limit("addresses of lookups");
        }
    }
}

#[derive(Clone, Message)]
pub struct SavedTraffic {
    #[prost(message, repeated, tag = "1")]
    contacts: Vec<Contact>,
    #[prost(message, repeated, tag = "2")]
    namings: Vec<TimedNaming>,
    #[prost(message, repeated, tag = "3")]
    questions: Vec<Question>,
    #[prost(message, repeated, tag = "4")]
    answers: Vec<Answer>,
}

impl From<&Traffic> for SavedTraffic {
    fn from(traffic: &Traffic) -> Self {
        let timed = |(&naming, &first_ms)| TimedNaming { naming, first_ms };
        Self {
            contacts: traffic.contacts.clone(),
            namings: traffic.namings.iter().map(timed).collect(),
            questions: traffic.questions.values().copied().collect(),
            answers: traffic.answers.iter().copied().collect(),
        }
    }
}

impl From<SavedTraffic> for Traffic {
    fn from(saved: SavedTraffic) -> Self {
        let flows = saved.contacts.iter().map(|contact| contact.flow);
        let namings = saved.namings.into_iter();
        let questions = saved.questions.into_iter();
        Self {
            latest: flows.zip(0..).collect(),
            contacts: saved.contacts,
            namings: namings
                .map(|timed| (timed.naming, timed.first_ms))
                .collect(),
            questions: questions.map(|asked| (asked.key(), asked)).collect(),
            answers: saved.answers.into_iter().collect(),
        }
    }
}
