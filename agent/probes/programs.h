// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// What a process runs: who wrote its program, and which script an interpreter has opened.
#pragma once

#include "paths.h"

enum {
	// Files that are executable when they are written or run have buckets of their own, so that
	// an install's many files do not push them out.
	FILE_BUCKETS = 1 << 14,
	PROGRAM_BUCKETS = 1 << 11,
	BUCKET_FILES = 8,
	MAX_OPTIONS = 6,
	MAX_HASHED_BYTES = 64,
};

// Newest first. Each has half of a file's fingerprint above its writer.
struct bucket {
	u64 files[BUCKET_FILES];
};

// A hash table would take twelve times the memory.
struct {
	MAP_NUMBER(type, MAP_ARRAY);
	MAP_NUMBER(max_entries, FILE_BUCKETS + PROGRAM_BUCKETS);
	MAP_TYPE(key, u32);
	MAP_TYPE(value, struct bucket);
} written SEC(".maps");

// By tgid: a hash of the name that an interpreter was told to run. No argument leaves the kernel.
struct {
	MAP_NUMBER(type, MAP_LRU_HASH);
	MAP_NUMBER(max_entries, 1024);
	MAP_TYPE(key, u32);
	MAP_TYPE(value, u64);
} awaited_scripts SEC(".maps");

// The same under any name, through any link and in any container.
GLOBAL_SUBPROGRAM u64 fingerprint_of(u64 address)
{
	struct inode *inode = (void *)address;
	u64 mixed = (READ(inode, i_ino) ^ (u64)READ(inode, i_generation) << 32) * GOLDEN_RATIO ^ (u64)READ(inode, i_sb);
	return (mixed ^ mixed >> 32) * GOLDEN_RATIO;
}

INLINE struct bucket *bucket_of(u64 fingerprint, bool is_program)
{
	u32 place = fingerprint >> 50;
	if (is_program)
		place = FILE_BUCKETS + place % PROGRAM_BUCKETS;
	return bpf_map_lookup_elem(&written, &place);
}

GLOBAL_SUBPROGRAM int remember_writer(u64 fingerprint, u32 writer, u32 is_program)
{
	struct bucket *bucket = bucket_of(fingerprint, is_program);
	u64 file = fingerprint >> 18 << 32 | writer;
	if (!bucket || bucket->files[0] == file)
		return 0;
#pragma unroll
	for (int index = BUCKET_FILES - 1; index; index--)
		bucket->files[index] = ((volatile u64 *)bucket->files)[index - 1];
	bucket->files[0] = file;
	return 0;
}

// Of a file that is being run, or 0.
GLOBAL_SUBPROGRAM u64 writer_of(u64 fingerprint)
{
	for (int table = 0; table < 2; table++) {
		struct bucket *bucket = bucket_of(fingerprint, !table);
		for (int index = 0; bucket && index < BUCKET_FILES; index++) {
			u64 file = bucket->files[index];
			if (file >> 32 == (u32)(fingerprint >> 18)) {
				remember_writer(fingerprint, file, 1);
				return (u32)file;
			}
		}
	}
	return 0;
}

GLOBAL_SUBPROGRAM int note_write(u64 fingerprint, u32 is_program)
{
	USE_SCRATCH;
	struct actor *tag = current_tag();
	if (!tag)
		return 0;
	u32 writer = (tag->stamp ^ (u64)tag->tgid << 40) * GOLDEN_RATIO >> 32;
	if (!(tag->traits & TRAIT_WRITER) && begin_access(EVENT_WRITER, 0, 0, 0)) {
		scratch->event.access.writer = writer;
		emit(&scratch->event);
		tag->traits |= TRAIT_WRITER;
	}
	return remember_writer(fingerprint, writer, is_program);
}

GLOBAL_SUBPROGRAM int report_run(u64 file, u32 way, u32 writer)
{
	USE_SCRATCH;
	if (!begin_access(EVENT_PATH, way, 0, 0))
		return 0;
	scratch->event.access.writer = writer;
	return emit_file(file);
}

// Of the last name of the scratch's text. Node.js adds `.js` to a name by itself.
GLOBAL_SUBPROGRAM u64 leaf_hash(void)
{
	USE_SCRATCH;
	u32 start = scratch->leaf, end = scratch->leaf_end;
	if (end - start > 3 && text_key(end - 3, end) == ('s' << 16 | 'j' << 8 | '.'))
		end -= 3;
	u64 hash = 0;
	for (u32 done = 0; done < MAX_HASHED_BYTES && start + done < end; done++)
		hash = (hash + *text_at(scratch, start + done)) * GOLDEN_RATIO;
	return hash;
}

// The next file that is opened under the last name of the scratch's text is the script.
GLOBAL_SUBPROGRAM int await_leaf(void)
{
	struct actor *tag = current_tag();
	u64 hash = leaf_hash();
	if (tag && !bpf_map_update_elem(&awaited_scripts, &tag->tgid, &hash, 0))
		tag->awaits_script = 255;
	return 0;
}

GLOBAL_SUBPROGRAM int is_awaited(void)
{
	u32 tgid = bpf_get_current_pid_tgid() >> 32;
	u64 *hash = bpf_map_lookup_elem(&awaited_scripts, &tgid);
	return hash && *hash == leaf_hash();
}

// The first argument that is no option may name a script, unless code or a module was given.
INLINE void await_script(struct scratch *scratch, struct mm_struct *mm)
{
	u64 argument = READ(mm, arg_start), end = READ(mm, arg_end);
	for (int index = 0; index < 2 + MAX_OPTIONS && argument < end; index++) {
		long length = bpf_probe_read_user_str(scratch->text, MAX_NAME_BYTES, (void *)argument);
		if (length <= 0)
			return;
		if (index && scratch->text[0] != '-') {
			text_marks(argument, NO_FOLDER);
			await_leaf();
			return;
		}
		char last = *text_at(scratch, length - 2);
		if (index && scratch->text[1] != '-' && (last == 'c' || last == 'm'))
			return;
		argument += length;
	}
}

GLOBAL_SUBPROGRAM int on_executed(void)
{
	USE_SCRATCH;
	struct task_struct *task = bpf_get_current_task();
	struct mm_struct *mm = READ(task, mm);
	struct file *file = READ(mm, exe_file);
	struct dentry *dentry = READ(file, f_path.dentry);
	u32 writer = writer_of(fingerprint_of((u64)READ(file, f_inode)));
	// A file in memory lies in no folder.
	if (writer || READ(dentry, d_parent) == dentry)
		report_run((u64)file, WAY_EXECUTE, writer);
	if (name_marks(stem_of(dentry_name(dentry)), 0) & MARK_INTERPRETER)
		await_script(scratch, mm);
	return 0;
}

// Call it with the path that was opened in the scratch.
GLOBAL_SUBPROGRAM int on_opened_while_awaiting(u64 file)
{
	struct actor *tag = current_tag();
	if (!tag || !tag->awaits_script)
		return 0;
	tag->awaits_script--;
	if (!is_awaited())
		return 0;
	tag->awaits_script = 0;
	return report_run(file, WAY_INTERPRET, writer_of(fingerprint_of((u64)READ((struct file *)file, f_inode))));
}

// Node.js follows a link to its script by itself, and opens the target.
GLOBAL_SUBPROGRAM int on_link_read_while_awaiting(u64 link, u64 target, u64 length)
{
	USE_SCRATCH;
	text_marks(link, NO_FOLDER);
	if (!is_awaited() || bpf_probe_read_user(scratch->text, PROVEN_LENGTH(length, CHUNK_BYTES), (void *)target))
		return 0;
	scratch->leaf = name_start(length);
	scratch->leaf_end = length;
	return await_leaf();
}
