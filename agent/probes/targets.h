// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// One process reading or steering another.
#pragma once

#include "paths.h"

// Takes a `struct pid`, which may be a thread's.
GLOBAL_SUBPROGRAM int report_target(u64 pid, u32 way, u32 flags)
{
	USE_SCRATCH;
	struct hlist_node *link = READ((struct pid *)pid, tasks[0].first);
	struct task_struct *task = CONTAINER_OF(link, struct task_struct, pid_links), *own = bpf_get_current_task();
	struct mm_struct *mm = READ(task, mm);
	u32 tgid = READ(task, tgid);
	if (!link || !mm || mm == READ(own, mm) || !begin_access(EVENT_TARGET, way, flags, tgid))
		return 0;
	const void *name = program_name(task);
	scratch->event.access.target = tgid;
	scratch->event.access.target_known = known_as(name);
	return emit_with_name(&scratch->event, name);
}

// The `struct pid` that has this number in the caller's namespace. No helper gives that before 6.2,
// so this descends the namespace's own radix tree.
GLOBAL_SUBPROGRAM u64 find_pid(u32 number)
{
	const u64 is_node = 2, node_bits = 6, most_levels = 4;
	struct task_struct *task = bpf_get_current_task();
	struct pid *own = READ(task, thread_pid);
	struct upid *upid = upid_at(own, READ(own, level));
	struct pid_namespace *namespace = READ(upid, ns);
	u64 entry = (u64)READ(namespace, idr.idr_rt.xa_head);
	for (u64 level = 0; level < most_levels && (entry & 3) == is_node; level++) {
		struct xa_node *node = (void *)(entry - is_node);
		u64 slot = number >> READ(node, shift);
		if (!level && slot >> node_bits)
			return 0;
		bpf_probe_read_kernel(&entry, sizeof(entry), (void *)ADDRESS(node, slots) + (slot & 63) * sizeof(entry));
	}
	return entry & 3 ? 0 : entry;
}

INLINE u32 way_of_process_file(u64 key)
{
	if (key == *(u64 *)"mem\0\0\0\0")
		return WAY_MEMORY_FILE;
	return key == *(u64 *)"environ" ? WAY_ENVIRONMENT_FILE : 0;
}

// Whatever path led to the file, its inode knows whose it is.
GLOBAL_SUBPROGRAM int on_process_file(u64 address)
{
	const u64 proc_magic = 0x9fa0;
	struct file *file = (void *)address;
	struct inode *inode = READ(file, f_inode);
	struct super_block *system = READ(inode, i_sb);
	struct proc_inode *whole = CONTAINER_OF(inode, struct proc_inode, vfs_inode);
	u32 way = way_of_process_file(key_of(file_name(file)));
	return way && READ(system, s_magic) == proc_magic ? report_target((u64)READ(whole, pid), way, 0) : 0;
}

// Call it with the path that was refused in the scratch.
GLOBAL_SUBPROGRAM int on_process_file_refused(void)
{
	const int most_digits = 7;
	USE_SCRATCH;
	u32 way = way_of_process_file(text_key(scratch->leaf, scratch->leaf_end)), number = 0;
	if (!way || !scratch->leaf)
		return 0;
	u32 start = name_start(scratch->leaf - 1);
	for (int index = 0; index < most_digits; index++) {
		u8 digit = *text_at(scratch, start + index) - '0';
		if (digit > 9)
			break;
		number = number * 10 + digit;
	}
	return report_target(find_pid(number), way, FLAG_FAILED);
}
