// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// Writing to the ring. Records are built in place, in one of a few sizes: a per-CPU
// scratch buffer would be overwritten when a packet's softirq interrupts another probe.
#pragma once

#include "shares.h"

// Its time is taken when it is written, unless it has one: most attempts are folded, and need none.
INLINE void begin(struct event *event, u16 kind, const struct actor *actor)
{
	__builtin_memset(event, 0, sizeof(*event));
	event->kind = kind;
	event->actor = *actor;
}

INLINE void count_lost(const struct event *event)
{
	u64 id = event->actor.unit;
	struct unit *unit = bpf_map_lookup_elem(&units, &id);
	if (!unit)
		return;
	if (event->kind == EVENT_ATTEMPT)
		COUNT(unit->lost);
	else
		COUNT(unit->events_lost);
}

INLINE struct event *reserve(const struct event *event, u32 room)
{
	u64 size = sizeof(*event) + room;
	struct event *record = may_write(event, size) ? bpf_ringbuf_reserve(&events, size, 0) : NULL;
	if (!record) {
		count_lost(event);
		return NULL;
	}
	*record = *event;
	if (!record->time)
		record->time = bpf_ktime_get_boot_ns();
	return record;
}

// A wakeup costs ten times the rest of an event, so the agent polls unless the ring is filling.
// The record that passes an eighth wakes it. Two processors can make that one hard to tell, so
// past half full every record does.
INLINE void submit(struct event *record, u32 room)
{
	const u32 ring_header = 8;
	u64 unread = bpf_ringbuf_query(&events, RING_UNREAD);
	u64 eighth = bpf_ringbuf_query(&events, RING_SIZE) / 8;
	bool passes = unread >= eighth && (unread & (eighth - 1)) < ring_header + sizeof(*record) + room;
	bool wake = passes || unread > 4 * eighth || record->flags & FLAG_URGENT;
	bpf_ringbuf_submit(record, wake ? RING_FORCE_WAKEUP : RING_NO_WAKEUP);
}

SUBPROGRAM bool emit(const struct event *event)
{
	struct event *record = reserve(event, 0);
	if (!record)
		return 0;
	submit(record, 0);
	return 1;
}

SUBPROGRAM bool emit_with_name(const struct event *event, const void *name)
{
	struct event *record = reserve(event, NAME_BYTES);
	if (!record)
		return 0;
	record->length = NAME_BYTES;
	bpf_probe_read_kernel_str(record + 1, NAME_BYTES, name);
	submit(record, NAME_BYTES);
	return 1;
}

// Emits `length` bytes, which `copy` reads into `record`'s data given their number as `size`.
#define EMIT_SIZED(event, length, room, copy)                                  \
	({                                                                     \
		struct event *record = reserve(event, room);                   \
		if (!record)                                                   \
			return 0;                                              \
		u64 size = PROVEN_LENGTH(length, room);                        \
		record->length = size;                                         \
		if (copy) {                                                    \
			bpf_ringbuf_discard(record, RING_NO_WAKEUP);           \
			count_lost(event);                                     \
			return 0;                                              \
		}                                                              \
		submit(record, room);                                          \
		return 1;                                                      \
	})

#define EMIT_CHUNK(event, length, copy)                                        \
	({                                                                     \
		if (length <= 128)                                             \
			EMIT_SIZED(event, length, 128, copy);                  \
		if (length <= 256)                                             \
			EMIT_SIZED(event, length, 256, copy);                  \
		if (length <= 1024)                                            \
			EMIT_SIZED(event, length, 1024, copy);                 \
		EMIT_SIZED(event, length, CHUNK_BYTES, copy);                  \
	})

SUBPROGRAM bool emit_user_chunk(const struct event *event, u64 from, u64 length)
{
	EMIT_CHUNK(event, length, bpf_probe_read_user(record + 1, size, (void *)from));
}

// One for each probe that reads a process's memory, since no probe interrupts itself.
enum reader { READER_EXEC, READER_SYSCALL, READERS };

struct {
	MAP_NUMBER(type, MAP_PERCPU_ARRAY);
	MAP_NUMBER(max_entries, READERS);
	MAP_TYPE(key, u32);
	MAP_TYPE(value, struct event);
} chunk_headers SEC(".maps");

// Global, or Linux 5.10 would verify the loop for each way of reaching it, and give up.
GLOBAL_SUBPROGRAM int emit_chunks(u32 reader, u64 from, u64 length)
{
	struct event *event = bpf_map_lookup_elem(&chunk_headers, &reader);
	if (!event)
		return 0;
	// Hiding `left` from the verifier's bounds keeps its paths from multiplying.
	volatile u64 left = length;
	for (int chunk = 1; chunk < MAX_CHUNKS && left > CHUNK_BYTES; chunk++) {
		if (!emit_user_chunk(event, from, CHUNK_BYTES))
			return 0;
		event->flags |= FLAG_CONTINUED;
		from += CHUNK_BYTES;
		left -= CHUNK_BYTES;
	}
	u64 last = left;
	return !last || (emit_user_chunk(event, from, last < CHUNK_BYTES ? last : CHUNK_BYTES) && last <= CHUNK_BYTES);
}

// Emits up to MAX_CHUNKS chunks of the process's memory. True if that was all of it.
INLINE bool emit_user_memory(u32 reader, const struct event *event, u64 from, u64 length)
{
	return !bpf_map_update_elem(&chunk_headers, &reader, event, 0) && emit_chunks(reader, from, length);
}
