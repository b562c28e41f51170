// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// Each job's share of the ring and the tables, so that one that wants too much loses only its own
// events. Counts may be a little off, since 5.10 can add atomically but not also fetch.
#pragma once

#include "maps.h"

enum {
	// A quarter of `tags`.
	MAX_PROCESSES = 8192,
	// What a container may open by exec before the agent has tied it to a job.
	MAX_UNTIED_UNITS = 16,
};

// By unit, with 0 for the host's resolvers. Never deleted, since a job's survivors still hold
// tags. An eviction only resets the counts of a share that has long been idle.
struct {
	MAP_NUMBER(type, MAP_LRU_HASH);
	MAP_NUMBER(max_entries, 2048);
	MAP_TYPE(key, u64);
	MAP_TYPE(value, struct share);
} shares SEC(".maps");

// The share that the unit draws on.
INLINE struct share *share_of(u64 unit)
{
	struct share *share = bpf_map_lookup_elem(&shares, &unit);
	if (share && share->owner) {
		unit = share->owner;
		share = bpf_map_lookup_elem(&shares, &unit);
	}
	if (share)
		return share;
	bpf_map_update_elem(&shares, &unit, &(struct share){}, UPDATE_IF_ABSENT);
	return bpf_map_lookup_elem(&shares, &unit);
}

INLINE void inherit_share(u64 unit, u64 from)
{
	struct share *before = bpf_map_lookup_elem(&shares, &from);
	struct share share = { .owner = before && before->owner ? before->owner : from };
	bpf_map_update_elem(&shares, &unit, &share, 0);
}

// For a ring that is over half full. In each turn, which lasts until the agent has read what was
// there at its start, a job may write as much as it leaves free. So however many flood it, some
// is left for the next, and a thirty-second for the records that are FLAG_RESERVED.
GLOBAL_SUBPROGRAM int take_ring_share(u64 unit, u64 size)
{
	struct share *share = share_of(unit);
	if (!share)
		return 1;
	if (share->has_overrun)
		return 0;
	if (bpf_ringbuf_query(&events, RING_READ_POSITION) >= share->turn_end) {
		share->turn_end = bpf_ringbuf_query(&events, RING_WRITE_POSITION);
		share->written = 0;
	}
	u64 ring = bpf_ringbuf_query(&events, RING_SIZE);
	if (bpf_ringbuf_query(&events, RING_UNREAD) + share->written + size > ring - ring / 32) {
		// Its record is now incomplete, so the upper half is better kept for those that are not.
		share->has_overrun = unit != 0;
		return 0;
	}
	__sync_fetch_and_add(&share->written, size);
	return 1;
}

// The lower half is anyone's, so ordinary work is not even counted.
INLINE bool may_write(const struct event *event, u64 size)
{
	if (bpf_ringbuf_query(&events, RING_UNREAD) <= bpf_ringbuf_query(&events, RING_SIZE) / 2)
		return 1;
	return event->flags & FLAG_RESERVED || take_ring_share(event->actor.unit, size);
}

// Tags a new process. False if its job has too many, or the table is full.
SUBPROGRAM bool add_tag(const struct actor *actor)
{
	struct share *share = share_of(actor->unit);
	if ((share && share->processes >= MAX_PROCESSES) || bpf_map_update_elem(&tags, &actor->tgid, actor, 0))
		return 0;
	if (share)
		COUNT(share->processes);
	return 1;
}

// False if another thread has removed it first.
SUBPROGRAM bool remove_tag(const struct actor *actor)
{
	if (bpf_map_delete_elem(&tags, &actor->tgid))
		return 0;
	struct share *share = share_of(actor->unit);
	if (share)
		__sync_fetch_and_add(&share->processes, -1);
	return 1;
}

SUBPROGRAM bool may_open_untied_unit(u64 from)
{
	struct share *share = share_of(from);
	return !share || share->untied_units++ < MAX_UNTIED_UNITS;
}
