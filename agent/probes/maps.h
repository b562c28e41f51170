// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// The tables, and how to find a process in them.
#pragma once

#include "kernel.h"

struct {
	MAP_NUMBER(type, MAP_RINGBUF);
	MAP_NUMBER(max_entries, 4 << 20);
} events SEC(".maps");

struct {
	MAP_NUMBER(type, MAP_ARRAY);
	MAP_NUMBER(max_entries, CONTROL_SLOTS);
	MAP_TYPE(key, u32);
	MAP_TYPE(value, u64);
} control SEC(".maps");

// By tgid. Preallocated, since 5.10 cannot safely allocate in a tracepoint.
struct {
	MAP_NUMBER(type, MAP_HASH);
	MAP_NUMBER(max_entries, 32768);
	MAP_TYPE(key, u32);
	MAP_TYPE(value, struct actor);
} tags SEC(".maps");

struct {
	MAP_NUMBER(type, MAP_HASH);
	MAP_NUMBER(max_entries, 4096);
	MAP_TYPE(key, u64);
	MAP_TYPE(value, struct unit);
} units SEC(".maps");

// The container units that the agent has tied to a job, and those that a job's own daemons began.
// Any other may be a runner's pod.
struct {
	MAP_NUMBER(type, MAP_HASH);
	MAP_NUMBER(max_entries, 4096);
	MAP_TYPE(key, u64);
	MAP_TYPE(value, u8);
} bound_units SEC(".maps");

struct fold_key {
	u64 stamp;
	u32 tgid, network, address[4];
	u16 port, protocol;
	u32 kind;
};

// The value of CONTROL_ANSWERS when each was last reported. An eviction only costs a repeat.
struct {
	MAP_NUMBER(type, MAP_LRU_HASH);
	MAP_NUMBER(max_entries, 4096);
	MAP_TYPE(key, struct fold_key);
	MAP_TYPE(value, u64);
} folds SEC(".maps");

struct name_key {
	u64 words[KNOWN_NAME_BYTES / 8];
};

// Filled by the agent, so that no name of a runner or a tool is compiled in here.
struct {
	MAP_NUMBER(type, MAP_HASH);
	MAP_NUMBER(max_entries, 256);
	MAP_TYPE(key, struct name_key);
	MAP_TYPE(value, u8);
} known_names SEC(".maps");

INLINE u64 *control_slot(u32 slot)
{
	return bpf_map_lookup_elem(&control, &slot);
}

INLINE u64 control_value(u32 slot)
{
	u64 *value = control_slot(slot);
	return value ? *value : 0;
}

INLINE void control_raise(u32 slot)
{
	u64 *value = control_slot(slot);
	if (value)
		COUNT(*value);
}

// During an upgrade two sets of probes are attached, and one write switches between them.
INLINE bool is_current(void)
{
	return control_value(CONTROL_GENERATION) == settings.generation;
}

SUBPROGRAM u8 known_as(const void *name)
{
	struct name_key key = {};
	bpf_probe_read_kernel_str(&key, sizeof(key), name);
	u8 *known = bpf_map_lookup_elem(&known_names, &key);
	return known ? *known : 0;
}

// The small letters that the name starts with, so that `node-22` is `node`.
SUBPROGRAM u64 stem_of(const void *name)
{
	u64 stem = 0;
	u8 *letters = (u8 *)&stem, kept = 0xff;
	bpf_probe_read_kernel_str(&stem, sizeof(stem), name);
#pragma unroll
	for (int index = 0; index < 8; index++) {
		// All ones for a letter, with no branch for the verifier to follow.
		volatile u32 place = (u8)(letters[index] - 'a');
		kept &= (place - 26) >> 8;
		letters[index] &= kept;
	}
	return stem;
}

INLINE u8 stem_known_as(const void *name)
{
	struct name_key key = { { stem_of(name) } };
	u8 *known = bpf_map_lookup_elem(&known_names, &key);
	return known ? *known : 0;
}

// The tag is also the scope check: only a process in scope gets one.
INLINE struct actor *tag_of(u32 tgid)
{
	return bpf_map_lookup_elem(&tags, &tgid);
}

INLINE struct actor *current_tag(void)
{
	return tag_of(bpf_get_current_pid_tgid() >> 32);
}

// NULL once the job has ended, or the agent has dismissed the unit.
INLINE struct unit *live_unit(struct actor *actor)
{
	if (!actor)
		return NULL;
	u64 id = actor->unit;
	struct unit *unit = bpf_map_lookup_elem(&units, &id);
	return unit && !unit->ended ? unit : NULL;
}
