// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// Selects paths by their last few names, and reports those that are selected. A selection may be
// wrong in favour of reporting: the agent has the last word.
#pragma once

#include "emit.h"

#define GOLDEN_RATIO 0x9e3779b97f4a7c15ull
#define EACH_BYTE 0x0101010101010101ull

enum { CURRENT_FOLDER = -100, NO_FOLDER = -1, MAX_NAME_BYTES = 256, MAX_PATH_NAMES = 64 };

// Beside the marks of names, a path's text can have these.
enum { TEXT_CLIMBS = 1 << 16, TEXT_UNREAD = 1 << 17 };

// By a hash of a name's first seven bytes. `Marks` in src/kernel/marks.rs fills it.
struct marks {
	u16 slots[MARK_SLOTS];
};

struct {
	MAP_NUMBER(type, MAP_ARRAY);
	MAP_NUMBER(max_entries, 1);
	MAP_TYPE(key, u32);
	MAP_TYPE(value, struct marks);
} marks SEC(".maps");

// Only `on_syscall` uses it, and the kernel never runs that twice at once on one processor.
struct scratch {
	struct event event;
	// How far a walk towards the root has come.
	struct dentry *dentry, *mount_root;
	struct mount *mount;
	u32 follows_source, has_passed_bind, is_at_root;
	// Places in `text`.
	u32 leaf, leaf_end, texts_end, end;
	char text[2 * CHUNK_BYTES];
};

struct {
	MAP_NUMBER(type, MAP_PERCPU_ARRAY);
	MAP_NUMBER(max_entries, 1);
	MAP_TYPE(key, u32);
	MAP_TYPE(value, struct scratch);
} scratches SEC(".maps");

// Declares `scratch`.
#define USE_SCRATCH                                                            \
	struct scratch *scratch = bpf_map_lookup_elem(&scratches, &(u32){ 0 }); \
	if (!scratch)                                                          \
		return 0

INLINE char *text_at(struct scratch *scratch, u64 place)
{
	asm volatile("" : "+r"(place));
	return scratch->text + (place & (CHUNK_BYTES - 1));
}

// The first seven bytes of a directory entry's name, which the kernel pads to whole words.
INLINE u64 key_of(const void *name)
{
	u64 word = LOAD((u64 *)name), nuls = (word - EACH_BYTE) & ~word & EACH_BYTE << 7;
	return word & (nuls ^ (nuls - 1)) >> 8;
}

// The marks that count for a name so far from the path's end. The bits above MARK_READ and
// MARK_CHANGE say that the path is a folder on the way to what is watched.
GLOBAL_SUBPROGRAM int name_marks(u64 key, u32 level)
{
	// `.env.local` goes by `.env`.
	if ((key & 0xff000000ff) == ((u64)'.' << 32 | '.'))
		key &= 0xffffffff;
	struct marks *all = bpf_map_lookup_elem(&marks, &(u32){ 0 });
	u32 found = all ? all->slots[key * GOLDEN_RATIO >> 48] : 0;
	return level ? (found & 0x0f) >> level | ((found & 0xf0) >> level & 0xf0) : found;
}

// What a bind mount shows has two paths: where it is mounted, and where it came from.
INLINE void begin_walk(struct scratch *scratch, struct path *path, bool follows_source)
{
	struct vfsmount *mount = READ(path, mnt);
	scratch->dentry = READ(path, dentry);
	scratch->mount_root = READ(mount, mnt_root);
	scratch->mount = CONTAINER_OF(mount, struct mount, mnt);
	scratch->follows_source = follows_source;
	scratch->has_passed_bind = scratch->is_at_root = 0;
}

// The address of the walk's next name, or 0.
GLOBAL_SUBPROGRAM u64 next_name(void)
{
	const int most_stacked_mounts = 8;
	USE_SCRATCH;
	struct dentry *dentry = scratch->dentry;
	for (int crossed = 0; crossed < most_stacked_mounts; crossed++) {
		struct dentry *parent = READ(dentry, d_parent);
		bool is_top = parent == dentry;
		if (dentry != scratch->mount_root || (scratch->follows_source && !is_top)) {
			scratch->dentry = parent;
			scratch->is_at_root = is_top;
			return is_top ? 0 : (u64)dentry_name(dentry);
		}
		struct mount *mount = scratch->mount, *above = READ(mount, mnt_parent);
		if (above == mount) {
			scratch->is_at_root = 1;
			break;
		}
		scratch->has_passed_bind |= !is_top;
		scratch->mount = above;
		scratch->mount_root = READ(above, mnt.mnt_root);
		dentry = READ(mount, mnt_mountpoint);
	}
	return 0;
}

// Of a `struct path` that stands `level` names from the end.
GLOBAL_SUBPROGRAM int path_marks(u64 path, u32 level)
{
	USE_SCRATCH;
	u32 found = 0;
	for (int pass = 0; pass < 2; pass++) {
		begin_walk(scratch, (void *)path, pass);
		for (int step = 0; step < MARKED_LEVELS && level + step < MARKED_LEVELS; step++) {
			u64 name = next_name();
			if (!name)
				break;
			found |= name_marks(key_of((void *)name), level + step);
		}
		if (!scratch->has_passed_bind)
			break;
	}
	return found;
}

// The `struct path` that a relative path starts from.
GLOBAL_SUBPROGRAM u64 folder_of(int folder)
{
	if (folder == CURRENT_FOLDER) {
		struct task_struct *task = bpf_get_current_task();
		struct fs_struct *fs = READ(task, fs);
		return (u64)ADDRESS(fs, pwd);
	}
	struct file *file = open_file(folder);
	return file ? (u64)ADDRESS(file, f_path) : 0;
}

// Where in the scratch's text the name starts that ends at `end`.
GLOBAL_SUBPROGRAM int name_start(u32 end)
{
	USE_SCRATCH;
	const u64 low_bits = EACH_BYTE * 0x7f;
	// Eight bytes at a time, and with no branch for each.
	for (int words = 0; words < MAX_NAME_BYTES / 8 && end; words++) {
		u32 from = end < 8 ? 0 : end - 8;
		u64 others = *(u64 *)text_at(scratch, from) ^ EACH_BYTE * '/';
		u64 slashes = ~(((others & low_bits) + low_bits) | others | low_bits) & ~0ull >> (8 - end + from) * 8;
		if (slashes) {
			slashes |= slashes >> 8;
			slashes |= slashes >> 16;
			slashes |= slashes >> 32;
			return from + ((slashes >> 7) * EACH_BYTE >> 56);
		}
		end = from;
	}
	return end;
}

GLOBAL_SUBPROGRAM u64 text_key(u32 start, u32 end)
{
	USE_SCRATCH;
	u32 length = end - start < 7 ? end - start : 7;
	return *(u64 *)text_at(scratch, start) & ((1ull << length * 8) - 1);
}

// Copies a path from the process to the scratch. With NO_FOLDER, only its own names count.
GLOBAL_SUBPROGRAM int text_marks(u64 text, int folder)
{
	USE_SCRATCH;
	long length = bpf_probe_read_user_str(scratch->text, CHUNK_BYTES, (void *)text);
	scratch->leaf = scratch->leaf_end = 0;
	if (length <= 0)
		return TEXT_UNREAD;
	u32 end = length - 1, level = 0, found = 0;
	for (int turn = 0; turn < 2 * MARKED_LEVELS && end && level < MARKED_LEVELS; turn++) {
		u32 start = name_start(end);
		u64 key = text_key(start, end);
		if (key && key != '.') {
			if (!level) {
				scratch->leaf = start;
				scratch->leaf_end = end;
			}
			found |= name_marks(key, level++) | (key == ('.' << 8 | '.') ? TEXT_CLIMBS : 0);
		}
		end = start ? start - 1 : 0;
	}
	if (level >= MARKED_LEVELS)
		return found;
	if (end)
		return found | TEXT_UNREAD;
	if (!level)
		found |= MARK_SOURCE_FOLDER;
	u64 base = scratch->text[0] == '/' || folder == NO_FOLDER ? 0 : folder_of(folder);
	return base ? found | path_marks(base, level) : found;
}

// Begins the scratch's event. False if the process has done the same to this `object` before.
GLOBAL_SUBPROGRAM int begin_access(u32 kind, u32 way, u32 flags, u64 object)
{
	USE_SCRATCH;
	struct actor *tag = current_tag();
	if (!tag)
		return 0;
	struct fold_key key = { .stamp = tag->stamp, .tgid = tag->tgid, .address = { object, object >> 32, way, flags }, .kind = kind };
	if (object && bpf_map_lookup_elem(&folds, &key))
		return 0;
	if (object)
		bpf_map_update_elem(&folds, &key, &object, 0);
	begin(&scratch->event, kind, tag);
	scratch->event.time = bpf_ktime_get_boot_ns();
	scratch->event.flags = flags;
	scratch->event.access.way = way;
	return 1;
}

GLOBAL_SUBPROGRAM int append_name(void)
{
	USE_SCRATCH;
	u64 name = scratch->end > CHUNK_BYTES - MAX_NAME_BYTES ? 0 : next_name();
	long length = name ? bpf_probe_read_kernel_str(text_at(scratch, scratch->end), MAX_NAME_BYTES, (void *)name) : 0;
	if (length <= 0)
		return 0;
	scratch->end += length;
	return 1;
}

GLOBAL_SUBPROGRAM int emit_scratch(void)
{
	USE_SCRATCH;
	u64 length = scratch->end < CHUNK_BYTES ? scratch->end : CHUNK_BYTES;
	struct event *event = &scratch->event;
	EMIT_CHUNK(event, length, bpf_probe_read_kernel(record + 1, size, scratch->text));
}

// Reports the event that has been begun, with the texts in the scratch and the `struct path`.
GLOBAL_SUBPROGRAM int emit_walks(u64 path)
{
	USE_SCRATCH;
	for (int pass = 0; pass < 2; pass++) {
		scratch->end = scratch->texts_end;
		begin_walk(scratch, (void *)path, pass);
		for (int count = 0; path && count < MAX_PATH_NAMES && append_name(); count++)
			;
		scratch->event.flags &= ~FLAG_WHOLE_PATH;
		if (path ? scratch->is_at_root : scratch->end <= CHUNK_BYTES)
			scratch->event.flags |= FLAG_WHOLE_PATH;
		emit_scratch();
		if (!scratch->has_passed_bind)
			break;
	}
	return 0;
}

// As the kernel has resolved it.
GLOBAL_SUBPROGRAM int emit_file(u64 file)
{
	USE_SCRATCH;
	scratch->text[0] = scratch->text[1] = 0;
	scratch->texts_end = 2;
	return emit_walks((u64)ADDRESS((struct file *)file, f_path));
}

// As the process has written it. `target` is a link's, or 0.
GLOBAL_SUBPROGRAM int emit_text(u64 text, int folder, u64 target)
{
	USE_SCRATCH;
	long length = bpf_probe_read_user_str(scratch->text, CHUNK_BYTES, (void *)text), more = 1;
	*text_at(scratch, length) = 0;
	if (target)
		more = bpf_probe_read_user_str(text_at(scratch, length), CHUNK_BYTES, (void *)target);
	if (length <= 0 || more <= 0) {
		count_lost(&scratch->event);
		return 0;
	}
	scratch->texts_end = length + more;
	bool is_absolute = scratch->text[0] == '/' && (!target || *text_at(scratch, length) == '/');
	return emit_walks(is_absolute ? 0 : folder_of(folder));
}
