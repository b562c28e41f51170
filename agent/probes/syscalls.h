// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// What no cgroup hook shows: the Worker's log as it is written, sockets that bypass the
// IP stack, requests to daemons, and files.
#pragma once

#include "files.h"

enum { MAX_DAEMON_REQUEST_BYTES = 1024 };

// Taken from the write itself: the job can edit the file, but not this. It also puts a
// step's name in the ring before the step's fork.
INLINE void on_root_write(struct actor *tag, struct unit *unit, u64 fd, u64 data, u64 length)
{
	struct file *file = open_file(fd);
	u64 inode = (u64)READ(file, f_inode);
	char first = 0;
	bpf_probe_read_user(&first, 1, (void *)data);
	// A new log starts with an entry's header; a link can lend its name to other files.
	if (key_of(file_name(file)) == settings.root_log_prefix && first == '[')
		unit->log = inode;
	if (!inode || inode != unit->log)
		return;
	struct event event;
	begin(&event, EVENT_ROOT_LOG, tag);
	if (!emit_user_memory(READER_SYSCALL, &event, data, length) && length > MAX_CHUNKS * CHUNK_BYTES)
		count_lost(&event);
}

// Whoever else an engine works for decides whether its work can be called a job's.
SUBPROGRAM struct actor *tag_stranger(void)
{
	struct actor stranger = { .tgid = bpf_get_current_pid_tgid() >> 32, .role = ROLE_STRANGER };
	if (in_scope(cgroup_of(bpf_get_current_task())))
		bpf_map_update_elem(&tags, &stranger.tgid, &stranger, UPDATE_IF_ABSENT);
	return tag_of(stranger.tgid);
}

INLINE void on_daemon_traffic(struct actor *tag, u64 fd, u64 data, u64 length)
{
	struct sock *sk = socket_of(open_file(fd));
	if (!sk || READ(sk, __sk_common.skc_family) != AF_UNIX)
		return;
	// Judged by the name that the daemon bound, so a link to its socket changes nothing.
	struct unix_sock *local = (void *)sk;
	struct unix_sock *peer = (void *)READ(local, peer);
	u8 known = known_as(dentry_name(READ(peer, path.dentry)));
	if (known == KNOWN_DIAGNOSTICS_SOCKET && !length && acts_for_job(tag))
		report_target((u64)READ(sk, sk_peer_pid), WAY_DIAGNOSTICS, 0);
	if (known < KNOWN_ENGINE_SOCKET || known > KNOWN_DAEMON_SOCKET)
		return;
	if (known != KNOWN_ENGINE_SOCKET && !live_unit(tag))
		return;
	tag = tag ? tag : tag_stranger();
	if (!tag)
		return;
	if (known == KNOWN_ENGINE_SOCKET && !length)
		control_raise(CONTROL_ANSWERS);
	struct event event;
	begin(&event, length ? EVENT_DAEMON_WRITE : EVENT_DAEMON_CONNECT, tag);
	event.flow.socket = (u32)fd;
	event.flow.offset = pid_at(READ(sk, sk_peer_pid), 0);
	event.flow.port = known;
	tag->traits |= TRAIT_DAEMON_CLIENT;
	if (length)
		emit_user_chunk(&event, data, length < MAX_DAEMON_REQUEST_BYTES ? length : MAX_DAEMON_REQUEST_BYTES);
	else
		emit(&event);
}

// Only the first piece of a gathered write, which is where a request names its business.
INLINE void on_gathered_write(struct actor *tag, u64 fd, u64 pieces, bool in_message)
{
	const u32 pieces_in_msghdr = 16;
	struct { u64 data, length; } first = {};
	if (in_message)
		bpf_probe_read_user(&pieces, sizeof(pieces), (void *)pieces + pieces_in_msghdr);
	bpf_probe_read_user(&first, sizeof(first), (void *)pieces);
	if (first.length)
		on_daemon_traffic(tag, fd, first.data, first.length);
}

INLINE void report_packet_socket(struct actor *tag)
{
	struct event event;
	begin(&event, EVENT_PACKET_SOCKET, tag);
	emit_or_fold(&event);
}

// Any other family may reach a network unseen: packet, XDP, vsock, SMC, RDS.
INLINE bool is_harmless(u32 family)
{
	const u64 harmless = 1ull << AF_UNIX | 1ull << AF_INET | 1ull << AF_INET6 |
		1ull << AF_KEY | 1ull << AF_NETLINK | 1ull << AF_ALG;
	return harmless >> (family & 63) & 1;
}

INLINE void on_new_socket(struct actor *tag, u64 fd)
{
	struct sock *sk = socket_of(open_file(fd));
	if (sk && !is_harmless(READ(sk, __sk_common.skc_family)))
		report_packet_socket(tag);
}

INLINE void read_arguments(u64 *given, void *registers, bool is_narrow)
{
	struct pt_regs___x86 *x86 = registers;
	struct pt_regs___arm64 *arm64 = registers;
	if (HAS_FIELD(x86->orig_ax) && is_narrow) {
		given[0] = (u32)READ(x86, bx);
		given[1] = (u32)READ(x86, cx);
		given[2] = (u32)READ(x86, dx);
		given[3] = (u32)READ(x86, si);
	} else if (HAS_FIELD(x86->orig_ax)) {
		given[0] = x86->di;
		given[1] = x86->si;
		given[2] = x86->dx;
		given[3] = x86->r10;
	} else {
		given[0] = READ(arm64, orig_x0);
		bpf_probe_read_kernel(given + 1, 3 * sizeof(*given), ADDRESS(arm64, regs[1]));
	}
}

INLINE void on_socket_call(u8 call, const u64 *given, s64 result)
{
	struct actor *tag = current_tag();
	bool writes = call <= CALL_SEND_MESSAGE;
	if (tag ? tag->role == ROLE_HOST || tag->role == ROLE_SHARED : call != CALL_CONNECT)
		return;
	if (writes && (!result || !tag || (tag->role != ROLE_ROOT && !(tag->traits & TRAIT_DAEMON_CLIENT))))
		return;
	if (!is_current())
		return;
	struct unit *unit = live_unit(tag);
	if (call == CALL_SOCKET) {
		if (tag && unit)
			on_new_socket(tag, result);
	} else if (call == CALL_WRITE_PIECES || call == CALL_SEND_MESSAGE) {
		on_gathered_write(tag, given[0], given[1], call == CALL_SEND_MESSAGE);
	} else if (writes && tag && unit && tag->role == ROLE_ROOT) {
		on_root_write(tag, unit, given[0], given[1], result);
	} else {
		on_daemon_traffic(tag, given[0], given[1], writes ? result : 0);
	}
}

// At the exit rather than the entry, because then the call has succeeded, its buffer is
// resident and its socket or file exists. This runs for every system call on the machine: keep
// the way out short.
SEC("tp_btf/sys_exit")
int on_syscall(u64 *arguments)
{
	struct pt_regs___x86 *x86 = (void *)arguments[0];
	struct pt_regs___arm64 *arm64 = (void *)arguments[0];
	s64 result = arguments[1];
	u64 number = (u32)(HAS_FIELD(x86->orig_ax) ? x86->orig_ax : arm64->syscallno);
	const u16 x86_32_code = 0x23, arm_32_state = 0x10;
	bool is_narrow = HAS_FIELD(x86->orig_ax) ? x86->cs == x86_32_code : arm64->pstate & arm_32_state;
	asm volatile("" : "+r"(number));
	u8 call = number < CALL_NUMBERS ? calls[is_narrow ? CALL_NUMBERS + number : number] : 0;
	if (!call)
		return 0;
	u64 given[4];
	read_arguments(given, x86, is_narrow);
	if (call >= CALL_OPEN) {
		struct actor *tag = current_tag();
		if (tag && acts_for_job(tag))
			on_file_call(call, given, result, tag);
		return 0;
	}
	// The arguments spare a walk to the socket. AF_INET's old SOCK_PACKET makes a packet socket,
	// and on arm64 a tracer can part the saved first argument from the real one.
	bool is_plain = HAS_FIELD(x86->orig_ax) && call == CALL_SOCKET && is_harmless(given[0]) && (given[1] & 15) != SOCK_PACKET;
	if (result >= 0 && !is_plain)
		on_socket_call(call, given, result);
	return 0;
}

// For a packet socket that was passed in, or opened through io_uring.
INLINE int on_sending(u32 family)
{
	struct actor *tag = is_harmless(family) ? NULL : current_tag();
	if (tag && tag->role != ROLE_HOST && live_unit(tag) && is_current())
		report_packet_socket(tag);
	return 0;
}

// Since 6.3. It runs once for each call that sends.
SEC("tp_btf/sock_send_length")
int on_send(u64 *arguments)
{
	struct sock *sk = (void *)arguments[0];
	return sk && (int)arguments[1] >= 0 ? on_sending(sk->__sk_common.skc_family) : 0;
}

// In its place before that. It runs for each packet.
SEC("tp_btf/net_dev_queue")
int on_transmit(u64 *arguments)
{
	struct sk_buff *skb = (void *)arguments[0];
	struct sock *sk = skb->sk;
	return sk && sk->__sk_common.skc_family == AF_PACKET ? on_sending(AF_PACKET) : 0;
}
