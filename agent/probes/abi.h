// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// What the probes and the agent share. src/kernel/abi.rs mirrors it, and a test compares the two.
#pragma once

#include "bpf.h"

enum limit {
	NAME_BYTES = 128,
	PATH_NAMES = 4,
	KNOWN_NAME_BYTES = 16,
	CHUNK_BYTES = 4096,
	MAX_CHUNKS = 32,
	MAX_CGROUP_DEPTH = 32,
	// System calls are numbered below this. Those of 32-bit programs count on from it.
	CALL_NUMBERS = 512,
	// How many names of a path, from its end, can select it.
	MARKED_LEVELS = 4,
	MARK_SLOTS = 65536,
};

struct settings {
	// The id of the cgroup below which we watch.
	u64 scope;
	// Only the probes whose generation is in the control array act. See `is_current`.
	u64 generation;
	// The first seven bytes of the name of the Worker's log.
	u64 root_log_prefix;
	// Under `record`, the first program executed in scope opens the job.
	u64 any_program_opens_job;
};

// What a system call does. The agent gives each number of its architecture one of these.
enum call {
	CALL_WRITE = 1,
	CALL_WRITE_PIECES,
	CALL_SEND_MESSAGE,
	CALL_SOCKET,
	CALL_CONNECT,
	// From here on they are about files and other processes.
	CALL_OPEN,
	// Its flags are in a struct.
	CALL_OPEN_HOW,
	CALL_OPEN_NAMELESS,
	CALL_RENAME,
	CALL_LINK,
	CALL_SYMLINK,
	CALL_UNLINK,
	CALL_TRUNCATE,
	CALL_MOUNT,
	CALL_OPEN_TREE,
	CALL_READ_LINK,
	CALL_EXEC,
	CALL_PTRACE,
	CALL_PROCESS_VM,
	// Added to one whose paths follow the folder that they are relative to.
	CALL_AT = 64,
};

// Why a name selects the paths that have it. See paths.h.
enum mark {
	// Each of these two is shifted left by the name's distance from the path's end.
	MARK_READ = 1,
	MARK_CHANGE = 16,
	// The rest count at a path's end alone. These two are of a checkout's files.
	MARK_SOURCE = 256,
	MARK_SOURCE_FOLDER = 512,
	// When a file is renamed to it, the agent may have more names to mark.
	MARK_INDEX = 1024,
	MARK_PROCESS_FILE = 2048,
	// By a program's first letters.
	MARK_INTERPRETER = 4096,
	// A package is installed when the first of these is put in place, or the second is opened.
	MARK_MANIFEST = 8192,
	MARK_UNPACKED = 16384,
};

enum marks_round { MARKS_ASKED, MARKS_ANSWERED };

// What a process did with a path, or to another process.
enum way {
	WAY_READ = 1,
	WAY_WRITE,
	WAY_MOVE_FROM,
	WAY_MOVE_TO,
	WAY_LINK_FROM,
	WAY_LINK_TO,
	WAY_SYMLINK,
	WAY_BIND,
	WAY_REMOVE,
	WAY_EXECUTE,
	WAY_INTERPRET,
	WAY_MEMORY_FILE,
	WAY_ENVIRONMENT_FILE,
	WAY_PROCESS_VM,
	WAY_PTRACE,
	WAY_DIAGNOSTICS,
	WAY_INSTALL,
};

enum control_slot {
	CONTROL_GENERATION,
	// Nonzero while a job is open; container entries are of no interest otherwise.
	CONTROL_JOBS_OPEN,
	// Raised by each DNS answer, after which an address may have another name, and by each client
	// of an engine, after which that may work for another job.
	CONTROL_ANSWERS,
	// Raised when a job or container could not be announced.
	CONTROL_OPENINGS_LOST,
	// The depth of the agent's pid namespace, learnt by the task scan.
	CONTROL_AGENT_PID_LEVEL,
	CONTROL_SLOTS,
};

// What the agent told us about a file name.
enum known_name {
	KNOWN_ROOT = 1,
	KNOWN_ROOTS_PARENT,
	// This and KNOWN_SCRIPT_PROGRAM go by a name's first letters. See `stem_known_as`.
	KNOWN_PACKAGE_MANAGER,
	KNOWN_RESOLVER,
	KNOWN_CONTAINER_RUNTIME,
	// These three are Unix sockets, by the name that their daemon bound.
	KNOWN_ENGINE_SOCKET,
	KNOWN_SERVICE_SOCKET,
	KNOWN_DAEMON_SOCKET,
	// It may be a package's script, whoever starts it.
	KNOWN_SCRIPT_PROGRAM,
	// Each folder in it is an installed package.
	KNOWN_PACKAGES_FOLDER,
	// A Unix socket through which a process can be dumped and steered.
	KNOWN_DIAGNOSTICS_SOCKET,
};

enum role {
	// The Worker. Each of its children begins a step.
	ROLE_ROOT = 1,
	// Descends from a root. It can never open a job, even after its own has ended.
	ROLE_MEMBER,
	// Descends from a container's entry.
	ROLE_CONTAINER,
	// Of a host or pod that is dedicated to the job.
	ROLE_HOST,
	// A container engine that serves the whole host. Its unit is no job's.
	ROLE_SHARED,
	// It is in no job, and has no unit. Only its requests to an engine are reported.
	ROLE_STRANGER,
};

enum trait {
	TRAIT_BEFORE_FIRST_EXEC = 1,
	TRAIT_PACKAGE_MANAGER = 2,
	TRAIT_DAEMON_CLIENT = 4,
	TRAIT_WRITER = 8,
};

// A process's tag, copied at fork and never evicted.
struct actor {
	// A job, or a container that the agent has yet to bind to one.
	u64 unit;
	u64 step;
	// The time of its last fork or exec. A stamp that the agent does not know reveals a lost event.
	u64 stamp;
	u32 tgid;
	u8 role;
	u8 traits;
	// The depth of the pid namespace of the unit's first process.
	u8 pid_level;
	// Of an interpreter: among how many more files its script is looked for.
	u8 awaits_script;
};

struct unit {
	u64 attempted, folded, lost;
	// Events other than attempts that did not fit its share of the ring.
	u64 events_lost;
	// Processes and sockets that did not fit their table.
	u64 untracked;
	u64 ended;
	// The inode of the Worker's log, which stays when a job renames the file.
	u64 log;
};

// What one job, with its containers, has of the ring and the tables. See shares.h.
struct share {
	// If not 0, the unit whose share this one draws on, and the rest is unused.
	u64 owner;
	s64 processes;
	// The ring's position at which its turn ends, and the bytes that it has written in that turn.
	u64 turn_end, written;
	u32 has_overrun;
	u32 untied_units;
};

enum event_kind {
	EVENT_FORK = 1,
	// Data: the program's name.
	EVENT_EXEC,
	EVENT_EXIT,
	// These three precede the exec that they describe. Paths are PATH_NAMES names, leaf first.
	EVENT_ENVIRONMENT,
	EVENT_DIRECTORY,
	EVENT_CGROUP,
	EVENT_LEFT_SCOPE,
	EVENT_ATTEMPT,
	// Data: payload. With unit 0, that of the host's resolver.
	EVENT_SENT,
	EVENT_RECEIVED,
	// The job sent something that may pass for a DNS answer from `flow.address`.
	EVENT_POSED_AS_RESOLVER,
	EVENT_ROOT_LOG,
	EVENT_PACKET_SOCKET,
	// `flow.offset` is the daemon's tgid, and `flow.port` what its socket is known as.
	EVENT_DAEMON_CONNECT,
	EVENT_DAEMON_WRITE,
	// From the task scan. Data: the program's name, then its cgroup's path.
	EVENT_TASK,
	// Data, each part ended by a NUL: the path as the process gave it, a link's target, and the
	// names of what the path is relative to, leaf first. The records of one deed have one time.
	EVENT_PATH,
	// Data: the other process's program.
	EVENT_TARGET,
	// It has opened its first file for writing, and is from now on known as `access.writer`.
	EVENT_WRITER,
	EVENT_FILE_THROUGH_URING,
};

enum event_flag {
	FLAG_OPENS_JOB = 1,
	FLAG_ENTERS_CONTAINER = 2,
	// It opens a unit or ends a job, and so counts against no share of the ring.
	FLAG_RESERVED = 4,
	FLAG_OWN_PID_NAMESPACE = 8,
	// The environment was sent in full.
	FLAG_WHOLE_ENVIRONMENT = 16,
	// Not the first chunk of its write or packet.
	FLAG_CONTINUED = 32,
	// Wake the agent now: it has a deadline, or must look at /proc while the process lives.
	FLAG_URGENT = 64,
	FLAG_WHOLE_PATH = 128,
	FLAG_FAILED = 256,
};

struct process {
	// For a fork, the parent's; for an exec, the process's own before it.
	u64 previous_stamp;
	u64 previous_unit;
	u64 start;
	u64 cgroup;
	u32 parent_tgid;
	// As the unit's first process sees it, and as the agent does.
	u32 pid, agent_pid;
	u32 network;
};

struct flow {
	u64 socket;
	// IPv4 is mapped.
	u32 address[4];
	u32 network;
	// Of the data in its TCP stream.
	u32 offset;
	u16 port;
	u16 protocol;
	// Of an attempt on port 53: the user namespace that owns `network`.
	u32 network_owner;
	u32 padding[2];
};

struct access {
	u32 way;
	// Who wrote the file that is run, or 0.
	u32 writer;
	// The other process's tgid, and what its program is known as.
	u32 target, target_known;
	u32 padding[8];
};

struct event {
	u64 time;
	struct actor actor;
	u16 kind;
	u16 flags;
	u32 length;
	union {
		struct process process;
		struct flow flow;
		struct access access;
	};
	// `length` bytes of data follow.
};
