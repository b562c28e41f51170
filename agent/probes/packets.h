// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// Datagrams that no address hook sees, and the payload that names destinations.
#pragma once

#include "sockets.h"

enum {
	// A ClientHello can fill a 16 KiB record; a request's Host comes early.
	MAX_OPENING_BYTES = 5 * CHUNK_BYTES,
	MAX_PACKET_CHUNKS = 17,
	TLS_HANDSHAKE = 0x16,
	ETHERNET_IPV4 = 0x0800,
};

struct packet {
	u32 source[4], destination[4];
	u32 sequence;
	// Where the payload starts.
	u32 payload;
	u16 source_port, destination_port;
	u8 protocol;
	u8 syn;
};

SUBPROGRAM void parse_any(struct __sk_buff *skb, struct packet *packet)
{
	union {
		u8 bytes[20];
		u16 halves[10];
		u32 words[5];
	} header = {};
	u32 offset = 40;
	bpf_skb_load_bytes(skb, 0, &header, sizeof(header));
	if (header.bytes[0] >> 4 == 4) {
		offset = (header.bytes[0] & 15) * 4;
		packet->protocol = header.bytes[9];
		map_ipv4(packet->source, header.words[3]);
		map_ipv4(packet->destination, header.words[4]);
	} else {
		u8 next = header.bytes[6];
		bpf_skb_load_bytes(skb, 8, packet->source, 32);
		// Hop-by-hop, destination, routing and destination options again.
#pragma unroll
		for (int count = 0; count < 4; count++) {
			if (next != 0 && next != 43 && next != 60)
				break;
			bpf_skb_load_bytes(skb, offset, &header, 2);
			next = header.bytes[0];
			offset += (header.bytes[1] + 1) * 8;
		}
		packet->protocol = next;
	}
	bool tcp = packet->protocol == IPPROTO_TCP;
	if (!tcp && packet->protocol != IPPROTO_UDP && packet->protocol != IPPROTO_UDPLITE)
		return;
	bpf_skb_load_bytes(skb, offset, &header, 8);
	packet->source_port = ntohs(header.halves[0]);
	packet->destination_port = ntohs(header.halves[1]);
	packet->sequence = ntohl(header.words[1]);
	packet->payload = offset + 8;
	if (tcp && !bpf_skb_load_bytes(skb, offset + 12, &header, 2)) {
		packet->payload = offset + (header.bytes[0] >> 4) * 4;
		packet->syn = header.bytes[1] >> 1 & 1;
	}
}

// Nearly every packet is TCP or UDP in plain IPv4, which is read in place and with no call.
SUBPROGRAM void parse(struct __sk_buff *skb, struct packet *packet)
{
	const u8 plain_ipv4 = 0x45, ip_bytes = 20, udp_bytes = 8, tcp_bytes = 20;
	u8 *start = (u8 *)(u64)skb->data, *end = (u8 *)(u64)skb->data_end;
	if (start + ip_bytes + udp_bytes > end || start[0] != plain_ipv4)
		return parse_any(skb, packet);
	if (start[9] == IPPROTO_UDP) {
		packet->payload = ip_bytes + udp_bytes;
	} else if (start[9] == IPPROTO_TCP && start + ip_bytes + tcp_bytes <= end) {
		packet->payload = ip_bytes + (start[ip_bytes + 12] >> 4) * 4;
		packet->syn = start[ip_bytes + 13] >> 1 & 1;
	} else {
		return parse_any(skb, packet);
	}
	packet->protocol = start[9];
	map_ipv4(packet->source, *(u32 *)(start + 12));
	map_ipv4(packet->destination, *(u32 *)(start + 16));
	packet->source_port = ntohs(*(u16 *)(start + ip_bytes));
	packet->destination_port = ntohs(*(u16 *)(start + ip_bytes + 2));
	packet->sequence = ntohl(*(u32 *)(start + ip_bytes + 4));
}

SUBPROGRAM bool emit_packet_chunk(const struct event *event, struct __sk_buff *skb, u32 from, u64 length)
{
	EMIT_CHUNK(event, length, bpf_skb_load_bytes(skb, from, record + 1, size));
}

SUBPROGRAM void emit_payload(struct event *event, struct __sk_buff *skb, u32 from, u32 length)
{
	event->flow.socket = bpf_get_socket_cookie(skb);
	for (u32 done = 0; done < MAX_PACKET_CHUNKS * CHUNK_BYTES; done += CHUNK_BYTES) {
		volatile u64 left = length - done;
		if (left <= CHUNK_BYTES) {
			if (left)
				emit_packet_chunk(event, skb, from + done, left);
			return;
		}
		if (!emit_packet_chunk(event, skb, from + done, CHUNK_BYTES))
			return;
		event->flags |= FLAG_CONTINUED;
		event->flow.offset += CHUNK_BYTES;
	}
	count_lost(event);
}

INLINE void begin_payload(struct event *event, u16 kind, struct socket_state *state, u16 protocol)
{
	begin(event, kind, &state->owner);
	COPY_ADDRESS(event->flow.address, state->address);
	event->flow.port = state->port;
	event->flow.protocol = protocol;
	event->flow.network = state->network;
}

// The host's resolver has no unit.
INLINE bool is_heard(struct socket_state *state)
{
	return !state->owner.unit || live_unit(&state->owner);
}

INLINE void report_posing(struct event *event, struct packet *packet)
{
	event->kind = EVENT_POSED_AS_RESOLVER;
	COPY_ADDRESS(event->flow.address, packet->source);
	event->flow.port = 0;
	emit_or_fold(event);
}

// Moves the watch on for a segment that starts with `start`. False if it is of no interest.
INLINE bool still_watched(struct socket_state *state, u32 offset, u32 start, bool answered)
{
	const u32 connect = 'C' | 'O' << 8 | 'N' << 16 | 'N' << 24;
	u8 first = start;
	bool request = first >= 'A' && first <= 'Z';
	if (state->watch == WATCH_PROXY && !offset) {
		if (start == connect)
			state->watch = WATCH_TUNNEL;
		else if (!request)
			state->watch = WATCH_OPENING;
		return 1;
	}
	bool over = 0;
	if (state->watch == WATCH_TUNNEL)
		over = answered && (first > '~' || (first < ' ' && first != '\r' && first != '\n'));
	else if (state->watch == WATCH_OPENING)
		over = answered || offset >= MAX_OPENING_BYTES || (!offset && !request && first != TLS_HANDSHAKE);
	if (over)
		state->watch = WATCH_NOTHING;
	return !over;
}

// TCP also sends from softirqs, so the running task means nothing here.
INLINE void on_segment(struct __sk_buff *skb, struct bpf_sock *sk, struct socket_state *state)
{
	bool serves_dns = sk->src_port == DNS_PORT;
	if ((!state->watch && !serves_dns) || !is_current())
		return;
	struct packet packet = {};
	parse(skb, &packet);
	u32 length = skb->len - packet.payload;
	// A SYN takes one sequence number, and with Fast Open has data after it.
	u32 sequence = packet.sequence + packet.syn;
	if (packet.syn && state->first_sent != sequence)
		state->first_sent = state->next_sent = sequence;
	if ((!length && !serves_dns) || !is_heard(state))
		return;
	struct event event;
	begin_payload(&event, EVENT_SENT, state, IPPROTO_TCP);
	if (serves_dns && state->owner.unit) {
		report_posing(&event, &packet);
		begin_payload(&event, EVENT_SENT, state, IPPROTO_TCP);
	}
	bool retransmitted = (int)(sequence + length - state->next_sent) <= 0;
	if (!state->watch || !length || retransmitted)
		return;
	state->next_sent = sequence + length;

	u32 start = 0;
	if (bpf_skb_load_bytes(skb, packet.payload, &start, 4))
		bpf_skb_load_bytes(skb, packet.payload, &start, 1);
	struct bpf_tcp_sock *tcp = bpf_tcp_sock(sk);
	event.flow.offset = sequence - state->first_sent;
	if (!still_watched(state, event.flow.offset, start, tcp && tcp->bytes_received))
		return;
	if (state->watch == WATCH_OPENING && length > MAX_OPENING_BYTES)
		length = MAX_OPENING_BYTES;
	emit_payload(&event, skb, packet.payload, length);
}

INLINE bool same_address(const u32 *one, const u32 *other)
{
	return !((one[0] ^ other[0]) | (one[1] ^ other[1]) | (one[2] ^ other[2]) | (one[3] ^ other[3]));
}

// Fills in where a UDP datagram was meant to go, which NAT may have changed by now.
// Returns whether the sendmsg hook has counted it.
INLINE bool intended_destination(struct flow *flow, struct bpf_sock *sk, struct socket_state *state)
{
	u16 connected_port = ntohs(sk->dst_port);
	bool counted = state && state->counted;
	if (state)
		state->counted = 0;
	bool as_addressed = state && counted && same_address(state->address, flow->address) && state->port == flow->port;
	// A datagram held back with MSG_MORE goes to the peer that the socket had then, so once
	// that has changed only the packet can be believed.
	if (state && state->connects > !!connected_port)
		return as_addressed;
	// A sendto that failed leaves `counted` behind, which must not hide the peer.
	if (state && counted && (!connected_port || as_addressed)) {
		// Another thread's sendto may have overwritten the state; a query must not be lost to that.
		if (flow->port != DNS_PORT || state->port == DNS_PORT) {
			COPY_ADDRESS(flow->address, state->address);
			flow->port = state->port;
		}
		return 1;
	}
	if (!connected_port)
		return 1;
	// Likewise a sendto on a connected socket.
	if (flow->port == DNS_PORT && connected_port != DNS_PORT)
		return 1;
	flow->port = connected_port;
	u32 ipv4 = *(volatile u32 *)&sk->dst_ip4;
	COPY_ADDRESS(flow->address, sk->dst_ip6);
	if (sk->family == AF_INET)
		map_ipv4(flow->address, ipv4);
	return 0;
}

// A datagram leaves in its sender's context, so the running task is the sender even
// when the socket was inherited or passed.
INLINE void on_datagram(struct __sk_buff *skb, struct bpf_sock *sk, struct socket_state *state)
{
	bool raw = sk->type == SOCK_RAW, plain = sk->type == SOCK_DGRAM;
	if ((!plain && !state) || !is_current())
		return;
	struct packet packet = {};
	parse(skb, &packet);
	// The sendmsg hook has done all that there is to do for it.
	bool is_dns = packet.source_port == DNS_PORT || packet.destination_port == DNS_PORT;
	if (plain && state && state->counted && !state->connects && !sk->dst_port && state->port != DNS_PORT && packet.payload && !is_dns) {
		state->counted = 0;
		return;
	}
	struct task_struct *task = bpf_get_current_task();
	struct actor *running = plain || raw ? tag_of(READ(task, tgid)) : NULL;
	if (NEITHER(running, state) && ntohs(sk->dst_port) != DNS_PORT)
		return;

	struct event event;
	struct unit *unit = begin_flow(&event, running, state);
	event.flow.protocol = packet.protocol;
	// A raw socket can send an answer in fragments, which show no port.
	if (unit && (packet.source_port == DNS_PORT || (raw && packet.payload))) {
		event.flow.network = network_namespace(task);
		report_posing(&event, &packet);
	}

	COPY_ADDRESS(event.flow.address, packet.destination);
	event.flow.port = packet.destination_port;
	bool counted = plain && packet.payload && intended_destination(&event.flow, sk, state);
	bool is_query = event.flow.port == DNS_PORT && packet.protocol == IPPROTO_UDP;
	if ((counted || !unit) && !is_query)
		return;
	event.flow.network = network_namespace(task);
	if (is_query)
		event.flow.network_owner = network_owner(task);
	if (unit && !counted && !(state && state->has_callers && is_caller(&event.flow, bpf_get_socket_cookie(skb))))
		attempt(&event, unit);

	if (!is_query || (!unit && !is_host_resolver(task)))
		return;
	if (!state)
		state = bpf_sk_storage_get(&sockets, sk, NULL, STORAGE_CREATE);
	if (state) {
		state->owner = event.actor;
		state->network = event.flow.network;
		state->watch = WATCH_DNS;
	}
	event.kind = EVENT_SENT;
	emit_payload(&event, skb, packet.payload, skb->len - packet.payload);
}

INLINE struct bpf_sock *full_socket(struct __sk_buff *skb)
{
	struct bpf_sock *sk = skb->sk;
	return sk ? bpf_sk_fullsock(sk) : NULL;
}

SEC("cgroup_skb/egress")
int on_egress(struct __sk_buff *skb)
{
	struct bpf_sock *sk = full_socket(skb);
	if (!sk)
		return ALLOW;
	struct socket_state *state = bpf_sk_storage_get(&sockets, sk, NULL, 0);
	if (sk->type != SOCK_STREAM || sk->protocol != IPPROTO_TCP)
		on_datagram(skb, sk, state);
	else if (state)
		on_segment(skb, sk, state);
	return ALLOW;
}

INLINE void note_caller(struct __sk_buff *skb, struct socket_state *state, const struct packet *packet)
{
	const u32 loopback = 1;
	bool is_answer = packet->source_port == state->port && same_address(packet->source, state->address);
	// Any user can send from any IPv6 address, though only to this host.
	bool may_be_forged = skb->ifindex == loopback && skb->protocol != ntohs(ETHERNET_IPV4);
	if (is_answer || may_be_forged || packet->protocol != IPPROTO_UDP)
		return;
	struct caller_key key = { .socket = bpf_get_socket_cookie(skb), .port = packet->source_port };
	COPY_ADDRESS(key.address, packet->source);
	if (!bpf_map_lookup_elem(&callers, &key) && is_heard(state))
		bpf_map_update_elem(&callers, &key, &(u8){ 1 }, 0);
	state->has_callers = 1;
}

// Runs before the process can read the answer, so it is in the ring before any
// connection that it leads to.
SEC("cgroup_skb/ingress")
int on_ingress(struct __sk_buff *skb)
{
	// A connected socket hears only its peer. Its port can be read without a call.
	struct bpf_sock *common = skb->sk;
	u16 peer_port = common ? ntohs(common->dst_port) : 0;
	if (peer_port && peer_port != DNS_PORT)
		return ALLOW;
	struct bpf_sock *sk = full_socket(skb);
	if (!sk)
		return ALLOW;
	struct socket_state *state = bpf_sk_storage_get(&sockets, sk, NULL, 0);
	bool may_serve = !peer_port && sk->type == SOCK_DGRAM;
	if (!state || (state->watch != WATCH_DNS && !may_serve) || !is_current())
		return ALLOW;
	struct packet packet = {};
	parse(skb, &packet);
	if (may_serve && packet.source_port != DNS_PORT)
		note_caller(skb, state, &packet);
	if (state->watch != WATCH_DNS || !is_heard(state))
		return ALLOW;
	if (packet.syn)
		state->first_received = packet.sequence + 1;
	if (packet.source_port != DNS_PORT || skb->len <= packet.payload)
		return ALLOW;

	struct event event;
	begin_payload(&event, EVENT_RECEIVED, state, packet.protocol);
	COPY_ADDRESS(event.flow.address, packet.source);
	event.flow.port = DNS_PORT;
	if (packet.protocol == IPPROTO_TCP)
		event.flow.offset = packet.sequence + packet.syn - state->first_received;
	emit_payload(&event, skb, packet.payload, skb->len - packet.payload);
	control_raise(CONTROL_ANSWERS);
	return ALLOW;
}
