//! The mirror of `probes/abi.h`, where each item is explained.

use std::net::{IpAddr, Ipv6Addr};

use bytemuck::{Pod, Zeroable};

/// Raise this when a map's layout or meaning changes: an agent takes over another's
/// pinned maps only if the two agree.
pub const VERSION: u32 = 1;

/// On the clock that stamps records.
pub const SECOND: u64 = 1_000_000_000;

macro_rules! constants {
    ($($name:ident: $type:ty = $value:expr;)*) => {
        $(pub const $name: $type = $value;)*
        #[cfg(test)]
        fn constants() -> Vec<(&'static str, String)> {
            vec![$((stringify!($name), $name.to_string())),*]
        }
    };
}

constants! {
    CAST_PLACEHOLDER: u32 = 0x7ca5_7ca5;
    NAME_BYTES: usize = 128;
    KNOWN_NAME_BYTES: usize = 16;
    CHUNK_BYTES: usize = 4096;
    CALL_NUMBERS: usize = 512;
    MARKED_LEVELS: usize = 4;
    MARK_SLOTS: usize = 65536;

    CALL_WRITE: u8 = 1;
    CALL_WRITE_PIECES: u8 = 2;
    CALL_SEND_MESSAGE: u8 = 3;
    CALL_SOCKET: u8 = 4;
    CALL_CONNECT: u8 = 5;
    CALL_OPEN: u8 = 6;
    CALL_OPEN_HOW: u8 = 7;
    CALL_OPEN_NAMELESS: u8 = 8;
    CALL_RENAME: u8 = 9;
    CALL_LINK: u8 = 10;
    CALL_SYMLINK: u8 = 11;
    CALL_UNLINK: u8 = 12;
    CALL_TRUNCATE: u8 = 13;
    CALL_MOUNT: u8 = 14;
    CALL_OPEN_TREE: u8 = 15;
    CALL_READ_LINK: u8 = 16;
    CALL_EXEC: u8 = 17;
    CALL_PTRACE: u8 = 18;
    CALL_PROCESS_VM: u8 = 19;
    CALL_AT: u8 = 64;

    MARK_READ: u16 = 1;
    MARK_CHANGE: u16 = 16;
    MARK_SOURCE: u16 = 256;
    MARK_SOURCE_FOLDER: u16 = 512;
    MARK_INDEX: u16 = 1024;
    MARK_PROCESS_FILE: u16 = 2048;
    MARK_INTERPRETER: u16 = 4096;
    MARK_MANIFEST: u16 = 8192;
    MARK_UNPACKED: u16 = 16384;
    MARKS_ASKED: u32 = 0;
    MARKS_ANSWERED: u32 = 1;

    WAY_READ: u32 = 1;
    WAY_WRITE: u32 = 2;
    WAY_MOVE_FROM: u32 = 3;
    WAY_MOVE_TO: u32 = 4;
    WAY_LINK_FROM: u32 = 5;
    WAY_LINK_TO: u32 = 6;
    WAY_SYMLINK: u32 = 7;
    WAY_BIND: u32 = 8;
    WAY_REMOVE: u32 = 9;
    WAY_EXECUTE: u32 = 10;
    WAY_INTERPRET: u32 = 11;
    WAY_MEMORY_FILE: u32 = 12;
    WAY_ENVIRONMENT_FILE: u32 = 13;
    WAY_PROCESS_VM: u32 = 14;
    WAY_PTRACE: u32 = 15;
    WAY_DIAGNOSTICS: u32 = 16;
    WAY_INSTALL: u32 = 17;

    CONTROL_GENERATION: u32 = 0;
    CONTROL_JOBS_OPEN: u32 = 1;
    CONTROL_OPENINGS_LOST: u32 = 3;

    KNOWN_ROOT: u8 = 1;
    KNOWN_ROOTS_PARENT: u8 = 2;
    KNOWN_PACKAGE_MANAGER: u8 = 3;
    KNOWN_RESOLVER: u8 = 4;
    KNOWN_CONTAINER_RUNTIME: u8 = 5;
    KNOWN_ENGINE_SOCKET: u8 = 6;
    KNOWN_SERVICE_SOCKET: u8 = 7;
    KNOWN_DAEMON_SOCKET: u8 = 8;
    KNOWN_SCRIPT_PROGRAM: u8 = 9;
    KNOWN_PACKAGES_FOLDER: u8 = 10;
    KNOWN_DIAGNOSTICS_SOCKET: u8 = 11;

    ROLE_ROOT: u8 = 1;
    ROLE_MEMBER: u8 = 2;
    ROLE_HOST: u8 = 4;
    ROLE_SHARED: u8 = 5;
    TRAIT_PACKAGE_MANAGER: u8 = 2;

    EVENT_FORK: u16 = 1;
    EVENT_EXEC: u16 = 2;
    EVENT_EXIT: u16 = 3;
    EVENT_ENVIRONMENT: u16 = 4;
    EVENT_DIRECTORY: u16 = 5;
    EVENT_CGROUP: u16 = 6;
    EVENT_LEFT_SCOPE: u16 = 7;
    EVENT_ATTEMPT: u16 = 8;
    EVENT_SENT: u16 = 9;
    EVENT_RECEIVED: u16 = 10;
    EVENT_POSED_AS_RESOLVER: u16 = 11;
    EVENT_ROOT_LOG: u16 = 12;
    EVENT_PACKET_SOCKET: u16 = 13;
    EVENT_DAEMON_CONNECT: u16 = 14;
    EVENT_DAEMON_WRITE: u16 = 15;
    EVENT_PATH: u16 = 17;
    EVENT_TARGET: u16 = 18;
    EVENT_WRITER: u16 = 19;
    EVENT_FILE_THROUGH_URING: u16 = 20;

    FLAG_OPENS_JOB: u16 = 1;
    FLAG_ENTERS_CONTAINER: u16 = 2;
    FLAG_OWN_PID_NAMESPACE: u16 = 8;
    FLAG_WHOLE_ENVIRONMENT: u16 = 16;
    FLAG_CONTINUED: u16 = 32;
    FLAG_WHOLE_PATH: u16 = 128;
    FLAG_FAILED: u16 = 256;
}

macro_rules! structs {
    ($($name:ident as $c_name:literal { $($field:ident: $type:ty,)* })*) => {
        $(
            #[repr(C)]
            #[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Pod, Zeroable)]
            pub struct $name { $(pub $field: $type,)* }

            // SAFETY: deriving `Pod` proves that it has no padding and that any bits are valid.
            unsafe impl aya::Pod for $name {}
        )*
        #[cfg(test)]
        fn layouts() -> Vec<(String, usize)> {
            vec![$(
                (format!("sizeof(struct {})", $c_name), size_of::<$name>()),
                $((
                    format!("__builtin_offsetof(struct {}, {})", $c_name, stringify!($field)),
                    std::mem::offset_of!($name, $field),
                ),)*
            )*]
        }
    };
}

structs! {
    ProbeSettings as "settings" {
        scope: u64,
        generation: u64,
        root_log_prefix: [u8; 8],
        any_program_opens_job: u64,
    }
    Actor as "actor" {
        unit: u64,
        step: u64,
        stamp: u64,
        tgid: u32,
        role: u8,
        traits: u8,
        pid_level: u8,
        awaits_script: u8,
    }
    Unit as "unit" {
        attempted: u64,
        folded: u64,
        lost: u64,
        events_lost: u64,
        untracked: u64,
        ended: u64,
        log: u64,
    }
    Share as "share" {
        owner: u64,
        processes: i64,
        turn_end: u64,
        written: u64,
        has_overrun: u32,
        untied_units: u32,
    }
    ProcessDetails as "process" {
        previous_stamp: u64,
        previous_unit: u64,
        start: u64,
        cgroup: u64,
        parent_tgid: u32,
        pid: u32,
        agent_pid: u32,
        network: u32,
    }
    Flow as "flow" {
        socket: u64,
        address: [u8; 16],
        network: u32,
        offset: u32,
        port: u16,
        protocol: u16,
        network_owner: u32,
        padding: [u32; 2],
    }
    AccessDetails as "access" {
        way: u32,
        writer: u32,
        target: u32,
        target_known: u32,
        padding: [u32; 8],
    }
    RingRecord as "event" {
        time: u64,
        actor: Actor,
        kind: u16,
        flags: u16,
        length: u32,
        process: ProcessDetails,
    }
}

impl RingRecord {
    /// Splits bytes into a record, its data and what follows it.
    pub fn read(bytes: &[u8]) -> Option<(Self, &[u8], &[u8])> {
        let (header, rest) = bytes.split_at_checked(size_of::<Self>())?;
        let record: Self = bytemuck::pod_read_unaligned(header);
        let (data, rest) = rest.split_at_checked(record.length as usize)?;
        Some((record, data, rest))
    }

    /// This and [`Self::access`] are the other members of the union.
    pub fn flow(&self) -> Flow {
        bytemuck::cast(self.process)
    }

    pub fn access(&self) -> AccessDetails {
        bytemuck::cast(self.process)
    }

    /// Whether the socket of a daemon's record is systemd's, a bus's or a resolver's.
    pub fn is_to_service(&self) -> bool {
        self.flow().port == u16::from(KNOWN_SERVICE_SOCKET)
    }

    /// The same record of another remote address.
    #[must_use]
    pub fn redirected(self, address: IpAddr) -> Self {
        let address = match address {
            IpAddr::V4(v4) => v4.to_ipv6_mapped().octets(),
            IpAddr::V6(v6) => v6.octets(),
        };
        let process = bytemuck::cast(Flow {
            address,
            ..self.flow()
        });
        Self { process, ..self }
    }

    pub fn has(&self, flag: u16) -> bool {
        self.flags & flag != 0
    }
}

impl Flow {
    pub const TCP: u16 = 6;
    pub const DNS_PORT: u16 = 53;

    pub fn remote(&self) -> IpAddr {
        Ipv6Addr::from(self.address).to_canonical()
    }
}

/// The names in a record's data, each in a slot of its own.
pub fn names(data: &[u8]) -> impl Iterator<Item = &[u8]> {
    data.chunks(NAME_BYTES)
        .map(|slot| slot.split(|byte| *byte == 0).next().unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use std::{fmt::Write as _, fs, process::Command};

    use super::*;

    #[test]
    fn agrees_with_the_c_header() {
        let layouts = layouts().into_iter().map(|(c, n)| (c, n.to_string()));
        let constants = constants().into_iter().map(|(c, n)| (c.to_owned(), n));
        let mut source = String::from("#include \"abi.h\"\n");
        for (expression, value) in layouts.chain(constants) {
            writeln!(source, "_Static_assert({expression} == {value}, \"\");").unwrap();
        }
        let file = tempfile::Builder::new().suffix(".c").tempfile().unwrap();
        fs::write(&file, source).unwrap();
        let output = Command::new(option_env!("CLANG").unwrap_or("clang"))
            .args(["-target", "bpfel", "-fsyntax-only", "-I"])
            .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/probes"))
            .arg(file.path())
            .output()
            .unwrap();
        let errors = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{errors}");
    }
}
