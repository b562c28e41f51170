//! What is true of every activity of a kind. Comparison, the policy, search and every view take
//! it from here, and so need no case for any kind.

use crate::v1::{ActivityKind, Sensor};

/// What makes two activities of a kind the same.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sameness {
    /// The same chain of processes did it to the same thing.
    Chain,
    /// It is about a name that is known, whoever named it and however.
    Name,
    /// The same package did it.
    Package,
}

#[derive(Debug, Clone, Copy)]
pub struct Kind {
    pub id: ActivityKind,
    /// The kind that it is compared and listed with.
    pub class: ActivityKind,
    /// A profile without this sensor knows nothing of the kind.
    pub sensor: Sensor,
    pub sameness: Sameness,
    /// Whether a new one holds the merge unless a rule allows it.
    pub holds: bool,
    /// Its name in flags.
    pub name: &'static str,
    /// A finding's `kind` in the gate's JSON.
    pub finding: &'static str,
    /// Stands before the object of a new one.
    pub news: &'static str,
    /// Stands between who did it and the object.
    pub verb: &'static str,
    /// Stands before the object in a tree.
    pub sign: &'static str,
    /// A word or two for a page. Empty for a plain contact.
    pub badge: &'static str,
    /// What happened to the object, in full.
    pub deed: &'static str,
    /// The title of a list of them, and of its first column.
    pub titles: [&'static str; 2],
}

const CONTACTED: Kind = Kind {
    id: ActivityKind::Contacted,
    class: ActivityKind::Contacted,
    sensor: Sensor::Connections,
    sameness: Sameness::Chain,
    holds: true,
    name: "contacted",
    finding: "added",
    news: "new chain to",
    verb: "reached",
    sign: "→",
    badge: "",
    deed: "contacted",
    titles: ["Workload", "Destination"],
};

/// In the order in which views list them.
pub const KINDS: [Kind; 5] = [
    CONTACTED,
    Kind {
        id: ActivityKind::Claimed,
        name: "claimed",
        badge: "claimed",
        deed: "claimed by the job, unverified",
        ..CONTACTED
    },
    Kind {
        id: ActivityKind::LookedUp,
        class: ActivityKind::LookedUp,
        sensor: Sensor::Lookups,
        sameness: Sameness::Name,
        holds: true,
        name: "looked-up",
        finding: "lookup",
        news: "new lookup, never contacted, of",
        verb: "looked up",
        sign: "?",
        badge: "only looked up",
        deed: "looked up and never contacted",
        titles: ["Looked up and never contacted", "Name"],
    },
    // Only search knows of these. Every build runs programs that the last one did not.
    Kind {
        id: ActivityKind::Executed,
        class: ActivityKind::Executed,
        sensor: Sensor::Processes,
        sameness: Sameness::Chain,
        holds: false,
        name: "executed",
        finding: "executed",
        news: "new program",
        verb: "ran",
        sign: "$",
        badge: "ran",
        deed: "executed",
        titles: ["Programs", "Program"],
    },
    Kind {
        id: ActivityKind::InstallScript,
        class: ActivityKind::InstallScript,
        sensor: Sensor::Processes,
        sameness: Sameness::Package,
        holds: false,
        name: "install-script",
        finding: "install_script",
        news: "new install script",
        verb: "ran its install script",
        sign: "$",
        badge: "install script",
        deed: "its script ran",
        titles: ["Install and build scripts", "Script"],
    },
];

impl Kind {
    /// A kind that only a later release knows is taken for a contact, which hides nothing.
    pub fn of(id: ActivityKind) -> &'static Self {
        KINDS.iter().find(|it| it.id == id).unwrap_or(&CONTACTED)
    }

    pub fn is_contact(&self) -> bool {
        self.class == ActivityKind::Contacted
    }
}
