// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// What a job does with files. No content is read. An open file is known as the kernel resolved it.
// Of any other call there is only the path's text, and the folder that it is relative to.
#pragma once

#include "programs.h"
#include "sockets.h"
#include "targets.h"

enum { ON_THE_WAY_TO_CHANGE = 0xf0, ON_THE_WAY = 0xff };
enum { WRITE_ONLY = 1, TRUNCATES = 01000 };

// Until the agent has answered with a greater number, any name may be a source file's.
struct {
	MAP_NUMBER(type, MAP_ARRAY);
	MAP_NUMBER(max_entries, 2);
	MAP_TYPE(key, u32);
	MAP_TYPE(value, u64);
} marks_rounds SEC(".maps");

GLOBAL_SUBPROGRAM int unsettled_marks(void)
{
	u64 *asked = bpf_map_lookup_elem(&marks_rounds, &(u32){ MARKS_ASKED });
	if (!asked)
		return 0;
	u64 *answered = bpf_map_lookup_elem(&marks_rounds, &(u32){ MARKS_ANSWERED });
	return answered && *answered > *asked ? 0 : MARK_SOURCE | MARK_SOURCE_FOLDER;
}

INLINE u32 failure_of(s64 result)
{
	return result == -EPERM || result == -EACCES ? FLAG_FAILED : 0;
}

// A credential's own name may be a link, so the text counts too.
GLOBAL_SUBPROGRAM int report_opened(u64 file, u32 way, u32 is_by_file, u64 text, int folder)
{
	struct inode *inode = READ((struct file *)file, f_inode);
	if (!begin_access(EVENT_PATH, way, 0, fingerprint_of((u64)inode) ^ key_of(file_name((void *)file))))
		return 0;
	if (is_by_file)
		emit_file(file);
	return text ? emit_text(text, folder, 0) : 0;
}

GLOBAL_SUBPROGRAM int on_opened(u64 descriptor, int folder, u64 text, u64 flags, u32 awaits_script)
{
	const u32 type_bits = 0170000, is_regular = 0100000, executable = 0111;
	const u32 readable = 1, writable = 2, created = 1 << 20;
	struct file *file = open_file(descriptor);
	struct inode *inode = READ(file, f_inode);
	u32 permissions = READ(inode, i_mode);
	if ((permissions & type_bits) != is_regular)
		return 0;
	u32 mode = READ(file, f_mode);
	u32 by_file = path_marks((u64)ADDRESS(file, f_path), 0);
	u32 by_text = text ? text_marks(text, NO_FOLDER) : 0;
	if (awaits_script && text)
		on_opened_while_awaiting((u64)file);
	if (by_file & MARK_PROCESS_FILE)
		on_process_file((u64)file);
	if ((by_file | by_text) & MARK_READ && (mode & (readable | writable)) != writable)
		report_opened((u64)file, WAY_READ, by_file & MARK_READ, by_text & MARK_READ ? text : 0, folder);
	if (by_file & (mode & writable ? MARK_MANIFEST | MARK_UNPACKED : MARK_UNPACKED) && begin_access(EVENT_PATH, WAY_INSTALL, 0, 0))
		emit_file((u64)file);
	if (!(mode & writable) && !(flags & TRUNCATES))
		return 0;
	note_write(fingerprint_of((u64)inode), permissions & executable);
	if (!(mode & created) && (by_file | unsettled_marks()) & MARK_SOURCE)
		by_file |= MARK_CHANGE;
	if ((by_file | by_text) & MARK_CHANGE)
		report_opened((u64)file, WAY_WRITE, by_file & MARK_CHANGE, by_text & MARK_CHANGE ? text : 0, folder);
	return 0;
}

// A sweep for credentials tries many that are not there.
GLOBAL_SUBPROGRAM int on_open_failed(s64 result, int folder, u64 text, u64 flags)
{
	if (result != -ENOENT && result != -ENOTDIR && !failure_of(result))
		return 0;
	u32 found = text_marks(text, folder);
	if (found & MARK_PROCESS_FILE && failure_of(result))
		on_process_file_refused();
	if (found & MARK_READ && !(flags & WRITE_ONLY) && begin_access(EVENT_PATH, WAY_READ, FLAG_FAILED, 0))
		emit_text(text, folder, 0);
	return 0;
}

// `wanted` are the marks that select it, beside those that select any change.
GLOBAL_SUBPROGRAM int on_change(u32 way, int folder, u64 text, u32 wanted)
{
	u32 found = text_marks(text, folder) | unsettled_marks();
	bool is_index = way == WAY_MOVE_TO && found & MARK_INDEX;
	if (!(found & (wanted | MARK_CHANGE | TEXT_CLIMBS | TEXT_UNREAD)) && !is_index)
		return 0;
	if (begin_access(EVENT_PATH, way, is_index ? FLAG_URGENT : 0, 0))
		emit_text(text, folder, 0);
	u64 *asked = bpf_map_lookup_elem(&marks_rounds, &(u32){ MARKS_ASKED });
	if (is_index && asked)
		COUNT(*asked);
	return 0;
}

// A link to a folder would hide that folder's name from later calls.
GLOBAL_SUBPROGRAM int on_alias(u32 way, int folder, u64 text, u64 target)
{
	u32 of_target = text_marks(target, NO_FOLDER) | unsettled_marks();
	bool is_selected = of_target & (ON_THE_WAY_TO_CHANGE | MARK_SOURCE_FOLDER | TEXT_UNREAD) ||
		text_marks(text, folder) & (ON_THE_WAY_TO_CHANGE | TEXT_CLIMBS | TEXT_UNREAD);
	return is_selected && begin_access(EVENT_PATH, way, 0, 0) ? emit_text(text, folder, target) : 0;
}

INLINE void on_open(u8 call, const u64 *path, s64 result, const struct actor *tag)
{
	u64 flags = path[2];
	if (call == CALL_OPEN_HOW)
		bpf_probe_read_user(&flags, sizeof(flags), (void *)path[2]);
	if (result >= 0)
		on_opened(result, path[0], path[1], flags, tag->awaits_script);
	else
		on_open_failed(result, path[0], path[1], flags);
}

// Of the job's own processes alone: the Worker's files are the runner's business.
INLINE bool acts_for_job(struct actor *tag)
{
	return tag && (tag->role == ROLE_MEMBER || tag->role == ROLE_CONTAINER) && live_unit(tag) && is_current();
}

// `given` are the call's first four arguments.
INLINE void on_file_call(u8 call, const u64 *given, s64 result, const struct actor *tag)
{
	const u64 attach = 16, seize = 0x4206, bind = 4096, remount = 32;
	const u32 sources = MARK_SOURCE | MARK_SOURCE_FOLDER;
	bool is_at = call & CALL_AT;
	call &= ~CALL_AT;
	// A folder, a path, and what follows that.
	u64 first[] = { is_at ? given[0] : (u64)CURRENT_FOLDER, is_at ? given[1] : given[0], is_at ? given[2] : given[1] };
	int second_folder = is_at ? (int)given[2] : CURRENT_FOLDER;
	u64 second = is_at ? given[3] : given[1];

	if (call == CALL_OPEN || call == CALL_OPEN_HOW) {
		on_open(call, first, result, tag);
	} else if (call == CALL_PROCESS_VM) {
		report_target(find_pid(given[0]), WAY_PROCESS_VM, failure_of(result));
	} else if (call == CALL_PTRACE) {
		if (given[0] == attach || given[0] == seize)
			report_target(find_pid(given[1]), WAY_PTRACE, failure_of(result));
	} else if (result < 0) {
		return;
	} else if (call == CALL_UNLINK) {
		on_change(WAY_REMOVE, first[0], first[1], MARK_SOURCE);
	} else if (call == CALL_RENAME) {
		on_change(WAY_MOVE_FROM, first[0], first[1], ON_THE_WAY | sources);
		on_change(WAY_MOVE_TO, second_folder, second, ON_THE_WAY_TO_CHANGE | MARK_MANIFEST | sources);
	} else if (call == CALL_LINK) {
		on_change(WAY_LINK_FROM, first[0], first[1], MARK_READ | MARK_SOURCE);
		on_change(WAY_LINK_TO, second_folder, second, MARK_MANIFEST);
	} else if (call == CALL_SYMLINK) {
		on_alias(WAY_SYMLINK, is_at ? (int)given[1] : CURRENT_FOLDER, is_at ? given[2] : given[1], given[0]);
	} else if (call == CALL_MOUNT) {
		if ((given[3] & (bind | remount)) == bind)
			on_alias(WAY_BIND, CURRENT_FOLDER, given[1], given[0]);
	} else if (call == CALL_OPEN_TREE) {
		on_change(WAY_LINK_FROM, first[0], first[1], ON_THE_WAY_TO_CHANGE);
	} else if (call == CALL_TRUNCATE) {
		on_change(WAY_WRITE, first[0], first[1], MARK_SOURCE);
	} else if (call == CALL_OPEN_NAMELESS) {
		on_opened(result, NO_FOLDER, 0, 0, 0);
	} else if (call == CALL_EXEC) {
		on_executed();
	} else if (call == CALL_READ_LINK && tag->awaits_script) {
		on_link_read_while_awaiting(first[1], first[2], result);
	}
}

// Where io_uring keeps a request's path differs in nearly every release, so this is only a gap.
SEC("tp_btf/io_uring_submit_req")
int on_uring_request(u64 *arguments)
{
	// OPENAT, OPENAT2, RENAMEAT, UNLINKAT, SYMLINKAT and LINKAT.
	const u64 with_paths = 1ull << 18 | 1ull << 28 | 1ull << 35 | 1ull << 36 | 1ull << 38 | 1ull << 39;
	struct io_kiocb *request = NULL;
	struct trace_event_raw_io_uring_submit_sqe *since_5_14 = NULL;
	u8 opcode;
	// The first argument since 6.0, the second before, and not given at all before 5.14.
	if (HAS_FIELD(request->cmd))
		opcode = READ((struct io_kiocb *)((volatile u64 *)arguments)[0], opcode);
	else if (HAS_FIELD(since_5_14->req))
		opcode = READ((struct io_kiocb *)((volatile u64 *)arguments)[1], opcode);
	else
		opcode = ((volatile u64 *)arguments)[1];
	struct actor *tag = opcode < 64 && with_paths >> opcode & 1 ? current_tag() : NULL;
	if (!tag || !acts_for_job(tag))
		return 0;
	struct event event;
	begin(&event, EVENT_FILE_THROUGH_URING, tag);
	emit_or_fold(&event);
	return 0;
}
