// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// What no cgroup hook shows: the Worker's log as it is written, sockets that bypass the
// IP stack, and requests to daemons.
#pragma once

#include "sockets.h"

enum { MAX_DAEMON_REQUEST_BYTES = 1024 };

// Taken from the write itself: the job can edit the file, but not this. It also puts a
// step's name in the ring before the step's fork.
INLINE void on_root_write(struct actor *tag, struct unit *unit, u64 fd, u64 data, u64 length)
{
	struct file *file = open_file(fd);
	u64 prefix = 0, inode = (u64)READ(file, f_inode);
	char first = 0;
	bpf_probe_read_kernel_str(&prefix, sizeof(prefix), file_name(file));
	bpf_probe_read_user(&first, 1, (void *)data);
	// A new log starts with an entry's header; a link can lend its name to other files.
	if (prefix == settings.root_log_prefix && first == '[')
		unit->log = inode;
	if (!inode || inode != unit->log)
		return;
	struct event event;
	begin(&event, EVENT_ROOT_LOG, tag);
	if (!emit_user_memory(&event, data, length) && length > MAX_CHUNKS * CHUNK_BYTES)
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

// At the exit rather than the entry, because then the call has succeeded, its buffer is
// resident and its socket exists. This runs for every system call on the machine: keep
// the way out short.
SEC("tp_btf/sys_exit")
int on_syscall(u64 *arguments)
{
	struct pt_regs___x86 *x86 = (void *)arguments[0];
	struct pt_regs___arm64 *arm64 = (void *)arguments[0];
	s64 result = arguments[1];
	u32 number = HAS_FIELD(x86->orig_ax) ? x86->orig_ax : arm64->syscallno;
	bool gathers = number == settings.sys_writev || number == settings.sys_sendmsg;
	bool writes = gathers || number == settings.sys_write || number == settings.sys_pwrite || number == settings.sys_sendto;
	if ((!writes && number != settings.sys_socket && number != settings.sys_connect) || result < 0)
		return 0;
	// The arguments spare a walk to the socket. AF_INET's old SOCK_PACKET makes a packet socket,
	// and on arm64 a tracer can part the saved first argument from the real one.
	if (HAS_FIELD(x86->orig_ax) && number == settings.sys_socket && is_harmless(x86->di) && (x86->si & 15) != SOCK_PACKET)
		return 0;
	struct actor *tag = current_tag();
	if (tag ? tag->role == ROLE_HOST || tag->role == ROLE_SHARED : number != settings.sys_connect)
		return 0;
	if (writes && (!result || !tag || (tag->role != ROLE_ROOT && !(tag->traits & TRAIT_DAEMON_CLIENT))))
		return 0;
	if (!is_current())
		return 0;
	struct unit *unit = live_unit(tag);

	u64 fd, data;
	if (HAS_FIELD(x86->orig_ax)) {
		fd = x86->di;
		data = x86->si;
	} else {
		fd = READ(arm64, orig_x0);
		data = READ(arm64, regs[1]);
	}
	if (number == settings.sys_socket) {
		if (tag && unit)
			on_new_socket(tag, result);
	} else if (gathers) {
		on_gathered_write(tag, fd, data, number == settings.sys_sendmsg);
	} else if (writes && tag && unit && tag->role == ROLE_ROOT) {
		on_root_write(tag, unit, fd, data, result);
	} else {
		on_daemon_traffic(tag, fd, data, writes ? result : 0);
	}
	return 0;
}

// For a packet socket that was passed in, or opened through io_uring.
SEC("tp_btf/net_dev_queue")
int on_transmit(u64 *arguments)
{
	struct sk_buff *skb = (void *)arguments[0];
	struct sock *sk = skb->sk;
	if (!sk || sk->__sk_common.skc_family != AF_PACKET)
		return 0;
	struct actor *tag = current_tag();
	if (tag && tag->role != ROLE_HOST && live_unit(tag) && is_current())
		report_packet_socket(tag);
	return 0;
}
