// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// Connection attempts, and who owns each socket.
#pragma once

#include "emit.h"

enum { DNS_PORT = 53, ALLOW = 1 };

// How much of a socket's payload the agent needs in order to name its destination.
enum watch {
	WATCH_NOTHING,
	// What the client says before the server answers: a ClientHello or a request.
	WATCH_OPENING,
	WATCH_DNS,
	// Every request to a proxy, since each may be for another host.
	WATCH_PROXY,
	// The same after CONNECT, until it carries something that is not text.
	WATCH_TUNNEL,
};

struct socket_state {
	// Its creator, then whoever last connected it or asked a resolver through it.
	struct actor owner;
	// The destination as the process gave it, before any NAT.
	u32 address[4];
	u32 network;
	u32 first_sent, next_sent, first_received;
	u16 port;
	u8 watch;
	// The next datagram was already counted by the sendmsg hook.
	u8 counted;
	// How often a datagram socket was given a peer.
	u8 connects;
	// Somebody has sent it a datagram unasked. See `callers`.
	u8 has_callers;
};

// Freed with its socket, and cloned to those that it accepts.
struct {
	MAP_NUMBER(type, MAP_SK_STORAGE);
	MAP_NUMBER(map_flags, F_NO_PREALLOC | F_CLONE);
	MAP_TYPE(key, int);
	MAP_TYPE(value, struct socket_state);
} sockets SEC(".maps");

struct caller_key {
	u64 socket;
	u32 address[4];
	u64 port;
};

// Who has called a job's datagram server. What it sends them is a reply, and no more a destination
// than an accepted connection is. An eviction only makes it one.
struct {
	MAP_NUMBER(type, MAP_LRU_HASH);
	MAP_NUMBER(max_entries, 1024);
	MAP_TYPE(key, struct caller_key);
	MAP_TYPE(value, u8);
} callers SEC(".maps");

struct {
	MAP_NUMBER(type, MAP_HASH);
	MAP_NUMBER(max_entries, 64);
	MAP_TYPE(key, u16);
	MAP_TYPE(value, u8);
} proxy_ports SEC(".maps");

INLINE void map_ipv4(u32 *address, u32 ipv4)
{
	address[0] = address[1] = 0;
	address[2] = ntohl(0xffff);
	address[3] = ipv4;
}

// Word by word: the verifier allows no wider reads of a context's address.
#define COPY_ADDRESS(to, from)                                                 \
	({                                                                     \
		(to)[0] = ((volatile u32 *)(from))[0];                         \
		(to)[1] = ((volatile u32 *)(from))[1];                         \
		(to)[2] = ((volatile u32 *)(from))[2];                         \
		(to)[3] = ((volatile u32 *)(from))[3];                         \
	})

// Reports the event unless it is a repeat. A repeat after a DNS answer is news, since
// the address may now stand for another name. Returns whether it was folded.
SUBPROGRAM bool emit_or_fold(const struct event *event)
{
	struct fold_key key = {
		.stamp = event->actor.stamp,
		.tgid = event->actor.tgid,
		.network = event->flow.network,
		.port = event->flow.port,
		.protocol = event->flow.protocol,
		.kind = event->kind,
	};
	COPY_ADDRESS(key.address, event->flow.address);
	u64 answers = control_value(CONTROL_ANSWERS);
	u64 *reported = bpf_map_lookup_elem(&folds, &key);
	if (reported && *reported == answers)
		return 1;
	if (emit(event))
		bpf_map_update_elem(&folds, &key, &answers, 0);
	return 0;
}

SUBPROGRAM bool is_caller(const struct flow *flow, u64 socket)
{
	struct caller_key key = { .socket = socket, .port = flow->port };
	COPY_ADDRESS(key.address, flow->address);
	return bpf_map_lookup_elem(&callers, &key);
}

INLINE void attempt(struct event *event, struct unit *unit)
{
	event->kind = EVENT_ATTEMPT;
	COUNT(unit->attempted);
	if (emit_or_fold(event))
		COUNT(unit->folded);
}

// Begins an event of the running task, if it is a job's; else of the socket's owner,
// since io_uring's workers are kernel threads before 5.12.
INLINE struct unit *begin_flow(struct event *event, struct actor *running, struct socket_state *state)
{
	struct unit *unit = live_unit(running);
	if (unit && running) {
		begin(event, EVENT_ATTEMPT, running);
	} else if (state && (unit = live_unit(&state->owner))) {
		begin(event, EVENT_ATTEMPT, &state->owner);
	} else {
		struct actor nobody = {};
		begin(event, EVENT_ATTEMPT, &nobody);
	}
	return unit;
}

INLINE bool is_host_resolver(struct task_struct *task)
{
	return known_as(program_name(task)) == KNOWN_RESOLVER;
}

SEC("cgroup/sock_create")
int on_socket(struct bpf_sock *sk)
{
	struct task_struct *task = bpf_get_current_task();
	struct actor *tag = tag_of(READ(task, tgid));
	struct unit *unit = live_unit(tag);
	// Every raw socket gets a state: one without is the kernel's own.
	if ((!unit && sk->type != SOCK_RAW) || !is_current())
		return ALLOW;
	struct socket_state *state = bpf_sk_storage_get(&sockets, sk, NULL, STORAGE_CREATE);
	if (!unit || !tag)
		return ALLOW;
	if (state)
		state->owner = *tag;
	else
		COUNT(unit->untracked);
	return ALLOW;
}

INLINE u8 stream_watch(u16 port)
{
	if (port == DNS_PORT)
		return WATCH_DNS;
	return bpf_map_lookup_elem(&proxy_ports, &port) ? WATCH_PROXY : WATCH_OPENING;
}

// These hooks run before routing and the firewall, so they see attempts that fail.
INLINE int on_address(struct bpf_sock_addr *context, bool ipv6, u16 protocol)
{
	u16 port = ntohs(context->user_port);
	// Some kernels call the sendmsg hook with no address for a connected socket.
	if ((protocol == IPPROTO_UDP && !port) || !is_current())
		return ALLOW;
	struct bpf_sock *sk = context->sk;
	struct actor *running = current_tag();
	struct socket_state *state = bpf_sk_storage_get(&sockets, sk, NULL, 0);
	if (NEITHER(running, state) && port != DNS_PORT)
		return ALLOW;

	struct task_struct *task = bpf_get_current_task();
	struct event event;
	struct unit *unit = begin_flow(&event, running, state);
	if (!unit && !(port == DNS_PORT && is_host_resolver(task)))
		return ALLOW;
	if (ipv6)
		COPY_ADDRESS(event.flow.address, context->user_ip6);
	else
		map_ipv4(event.flow.address, context->user_ip4);
	event.flow.port = port;
	event.flow.protocol = protocol;
	event.flow.network = network_namespace(task);
	if (port == DNS_PORT)
		event.flow.network_owner = network_owner(task);
	if (unit && !(state && state->has_callers && is_caller(&event.flow, bpf_get_socket_cookie(context))))
		attempt(&event, unit);

	if (!state)
		state = bpf_sk_storage_get(&sockets, sk, NULL, STORAGE_CREATE);
	if (!state) {
		if (unit)
			COUNT(unit->untracked);
		return ALLOW;
	}
	state->owner = event.actor;
	COPY_ADDRESS(state->address, event.flow.address);
	state->port = port;
	state->network = event.flow.network;
	if (protocol == IPPROTO_TCP)
		state->watch = stream_watch(port);
	else
		state->counted = 1;
	return ALLOW;
}

// A datagram socket's connect sends nothing: getaddrinfo does it only to choose an address.
INLINE int on_connect(struct bpf_sock_addr *context, bool ipv6)
{
	if (context->type == SOCK_STREAM)
		return on_address(context, ipv6, IPPROTO_TCP);
	u64 flags = current_tag() ? STORAGE_CREATE : 0;
	struct socket_state *state = bpf_sk_storage_get(&sockets, context->sk, NULL, flags);
	if (state && state->connects < 2 && is_current())
		state->connects++;
	return ALLOW;
}

SEC("cgroup/connect4")
int on_connect4(struct bpf_sock_addr *context)
{
	return on_connect(context, 0);
}

SEC("cgroup/connect6")
int on_connect6(struct bpf_sock_addr *context)
{
	return on_connect(context, 1);
}

SEC("cgroup/sendmsg4")
int on_sendmsg4(struct bpf_sock_addr *context)
{
	return on_address(context, 0, IPPROTO_UDP);
}

SEC("cgroup/sendmsg6")
int on_sendmsg6(struct bpf_sock_addr *context)
{
	return on_address(context, 1, IPPROTO_UDP);
}
