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
    /// The same program, of the same package, did it to the same sort of thing.
    Program,
    /// The same package wrote a file of that name, whoever ran it.
    Writer,
    /// The same ref of an action led to the same commit. Only a ref that has moved is news: a new
    /// one is in the diff.
    Commit,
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
    /// The key by which a rule, a search or a citation names its object. Empty if none does.
    pub key: &'static str,
    /// Whether a search can find it by a file's path.
    pub has_paths: bool,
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
    key: "destination",
    has_paths: false,
    finding: "added",
    news: "new chain to",
    verb: "reached",
    sign: "→",
    badge: "",
    deed: "contacted",
    titles: ["Connections", "Destination"],
};

const READ_CREDENTIAL: Kind = Kind {
    id: ActivityKind::ReadCredential,
    class: ActivityKind::ReadCredential,
    sensor: Sensor::Files,
    sameness: Sameness::Program,
    holds: true,
    name: "read-credential",
    key: "read",
    has_paths: true,
    finding: "credential",
    news: "new read of credentials:",
    verb: "read credentials:",
    sign: "!",
    badge: "credential",
    deed: "a credential was read",
    titles: ["Credentials read", "Family"],
};

const READ_MEMORY: Kind = Kind {
    id: ActivityKind::ReadMemory,
    class: ActivityKind::ReadMemory,
    sensor: Sensor::Memory,
    name: "read-memory",
    key: "memory_of",
    has_paths: false,
    finding: "memory",
    news: "access to the memory of",
    verb: "read or steered the memory of",
    badge: "memory",
    deed: "its memory was read or steered",
    titles: ["Memory read or steered", "Process"],
    ..READ_CREDENTIAL
};

const USED_ACTION: Kind = Kind {
    id: ActivityKind::UsedAction,
    class: ActivityKind::UsedAction,
    sensor: Sensor::Inventory,
    sameness: Sameness::Commit,
    holds: false,
    name: "used-action",
    key: "",
    has_paths: false,
    finding: "moved_action",
    news: "an action's ref moved to",
    verb: "moved to commit",
    sign: "@",
    badge: "action",
    deed: "the action was used",
    titles: ["Actions", "Commit"],
};

/// In the order in which views list them.
pub const KINDS: [Kind; 13] = [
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
        key: "destination",
        has_paths: false,
        finding: "lookup",
        news: "new lookup, never contacted, of",
        verb: "looked up",
        sign: "?",
        badge: "only looked up",
        deed: "looked up and never contacted",
        titles: ["Looked up and never contacted", "Name"],
    },
    READ_CREDENTIAL,
    READ_MEMORY,
    Kind {
        id: ActivityKind::ReadEnvironment,
        class: ActivityKind::ReadEnvironment,
        name: "read-environment",
        key: "environment_of",
        finding: "environment",
        news: "new read of the environment of",
        verb: "read the environment of",
        badge: "environment",
        deed: "its environment was read",
        titles: ["Environments read", "Process"],
        ..READ_MEMORY
    },
    Kind {
        id: ActivityKind::ChangedFile,
        class: ActivityKind::ChangedFile,
        name: "changed-file",
        key: "wrote",
        finding: "changed_file",
        news: "new change of a sensitive file:",
        verb: "changed a sensitive file:",
        badge: "changed file",
        deed: "a file there was changed",
        titles: ["Sensitive files changed", "Place"],
        ..READ_CREDENTIAL
    },
    Kind {
        id: ActivityKind::RanWritten,
        class: ActivityKind::RanWritten,
        sameness: Sameness::Writer,
        name: "ran-written",
        key: "ran",
        has_paths: false,
        finding: "written_program",
        news: "new run of a program that the job wrote:",
        verb: "ran a program that the job wrote:",
        sign: "$",
        badge: "written by the job",
        deed: "written and run by the job",
        titles: ["Programs that the job wrote and ran", "Program"],
        ..READ_CREDENTIAL
    },
    // Only search knows of these. Every build runs programs that the last one did not.
    Kind {
        id: ActivityKind::Executed,
        class: ActivityKind::Executed,
        sensor: Sensor::Processes,
        sameness: Sameness::Chain,
        holds: false,
        name: "executed",
        key: "",
        has_paths: false,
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
        key: "",
        has_paths: false,
        finding: "install_script",
        news: "new install script",
        verb: "ran its install script",
        sign: "$",
        badge: "install script",
        deed: "its script ran",
        titles: ["Install and build scripts", "Script"],
    },
    USED_ACTION,
    Kind {
        id: ActivityKind::UsedPinnedAction,
        class: ActivityKind::UsedPinnedAction,
        holds: true,
        name: "used-pinned-action",
        finding: "moved_pinned_action",
        news: "an action's full version moved to",
        titles: ["Actions at a full version or a commit", "Commit"],
        ..USED_ACTION
    },
    // Only search knows of these too. A lock file's diff says which are new.
    Kind {
        id: ActivityKind::Installed,
        class: ActivityKind::Installed,
        sameness: Sameness::Package,
        name: "installed",
        finding: "installed",
        news: "new package",
        verb: "was installed",
        badge: "installed",
        deed: "the package was installed",
        titles: ["Packages", "Package"],
        ..USED_ACTION
    },
];

impl Kind {
    /// A kind that only a later release knows is taken for a contact, which hides nothing.
    pub fn of(id: ActivityKind) -> &'static Self {
        KINDS.iter().find(|it| it.id == id).unwrap_or(&CONTACTED)
    }

    /// Those that are about files and other processes.
    pub fn of_accesses() -> impl Iterator<Item = &'static Self> {
        KINDS.iter().filter(|it| it.is_access())
    }

    /// The kind and the name in a text such as `read:aws`.
    pub fn of_cited(text: &str) -> Option<(&'static Self, &str)> {
        let (key, name) = text.split_once(':')?;
        Some((Self::of_accesses().find(|it| it.key == key)?, name))
    }

    pub fn is_access(&self) -> bool {
        matches!(self.sensor, Sensor::Files | Sensor::Memory)
    }

    pub fn is_action(&self) -> bool {
        self.sameness == Sameness::Commit
    }

    /// Otherwise it is about an action or a package as a whole.
    pub fn is_of_process(&self) -> bool {
        self.sensor != Sensor::Inventory
    }

    /// Whether a process of the job does it to something that a rule can name.
    pub fn has_object(&self) -> bool {
        !self.key.is_empty()
    }

    pub fn is_contact(&self) -> bool {
        self.class == ActivityKind::Contacted
    }
}
