// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// What no cgroup hook shows: the Worker's log as it is written, sockets that bypass the
// IP stack, and requests to container daemons.
#pragma once

#include "sockets.h"

enum { MAX_DAEMON_REQUEST_BYTES = 128 };

// Taken from the write itself: the job can edit the file, but not this. It also puts a
// step's name in the ring before the step's fork.
INLINE void on_root_write(struct actor *tag, u64 fd, u64 data, u64 length)
{
	char name[8] = {};
	bpf_probe_read_kernel_str(name, sizeof(name), file_name(open_file(fd)));
	u64 prefix;
	__builtin_memcpy(&prefix, name, sizeof(prefix));
	if (prefix != settings.worker_log_prefix)
		return;
	struct event event;
	begin(&event, EVENT_WORKER_LOG, tag);
	if (!emit_user_memory(&event, data, length) && length > MAX_CHUNKS * CHUNK_BYTES)
		count_lost(&event);
}

// Judged by the name that the daemon bound, so a link to its socket changes nothing.
SUBPROGRAM struct sock *daemon_socket(u64 fd)
{
	struct sock *sk = socket_of(open_file(fd));
	if (!sk || READ(sk, __sk_common.skc_family) != AF_UNIX)
		return NULL;
	struct unix_sock *local = (void *)sk;
	struct unix_sock *peer = (void *)READ(local, peer);
	return known_as(dentry_name(READ(peer, path.dentry))) == KNOWN_DAEMON_SOCKET ? sk : NULL;
}

INLINE void on_daemon_traffic(struct actor *tag, u64 fd, u64 data, u64 length)
{
	struct sock *sk = daemon_socket(fd);
	if (!sk)
		return;
	struct event event;
	begin(&event, length ? EVENT_DAEMON_WRITE : EVENT_DAEMON_CONNECT, tag);
	event.flow.socket = (u32)fd;
	event.flow.offset = pid_at(READ(sk, sk_peer_pid), 0);
	tag->traits |= TRAIT_DAEMON_CLIENT;
	if (length)
		emit_user_chunk(&event, data, length < MAX_DAEMON_REQUEST_BYTES ? length : MAX_DAEMON_REQUEST_BYTES);
	else
		emit(&event);
}

INLINE void report_packet_socket(struct actor *tag)
{
	struct event event;
	begin(&event, EVENT_PACKET_SOCKET, tag);
	emit_or_fold(&event);
}

INLINE void on_new_socket(struct actor *tag, u64 fd)
{
	struct sock *sk = socket_of(open_file(fd));
	u16 family = READ(sk, __sk_common.skc_family);
	// Any other family may reach a network unseen: packet, XDP, vsock, SMC, RDS.
	const u64 harmless = 1ull << AF_UNIX | 1ull << AF_INET | 1ull << AF_INET6 |
		1ull << AF_KEY | 1ull << AF_NETLINK | 1ull << AF_ALG;
	if (sk && !(harmless >> (family & 63) & 1))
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
	bool writes = number == settings.sys_write || number == settings.sys_pwrite || number == settings.sys_sendto;
	if ((!writes && number != settings.sys_socket && number != settings.sys_connect) || result < 0)
		return 0;
	struct actor *tag = current_tag();
	if (!tag || tag->role == ROLE_HOST)
		return 0;
	if (writes && (!result || (tag->role != ROLE_ROOT && !(tag->traits & TRAIT_DAEMON_CLIENT))))
		return 0;
	if (!live_unit(tag) || !is_current())
		return 0;

	u64 fd, data;
	if (HAS_FIELD(x86->orig_ax)) {
		fd = READ(x86, di);
		data = READ(x86, si);
	} else {
		fd = READ(arm64, orig_x0);
		data = READ(arm64, regs[1]);
	}
	if (number == settings.sys_socket)
		on_new_socket(tag, result);
	else if (writes && tag->role == ROLE_ROOT)
		on_root_write(tag, fd, data, result);
	else
		on_daemon_traffic(tag, fd, data, writes ? result : 0);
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
