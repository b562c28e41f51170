// Makes traffic through one kernel interface at a time: workload WAY HOST PORT [COUNT].
// It is C because most of these have no safe Rust binding. It exits 77 if the kernel lacks the way.
#define _GNU_SOURCE
#include <errno.h>
#include <linux/io_uring.h>
#include <linux/sched.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { UNSUPPORTED = 77, MPTCP = 262, EXPERIMENTAL_PROTOCOL = 253 };

static union {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
} peer;
static socklen_t peer_length;
static int count = 1;

static long must(long result)
{
	if (result >= 0)
		return result;
	int lacks = errno == EPROTONOSUPPORT || errno == ENOSYS || errno == ENOPROTOOPT;
	perror("workload");
	exit(lacks ? UNSUPPORTED : 1);
}

static int open_socket(int type, int protocol) { return must(socket(peer.any.sa_family, type, protocol)); }

// A refusal or a timeout is an attempt all the same.
static void attempt(int fd)
{
	struct timeval patience = { .tv_usec = 200000 };
	struct linger reset = { .l_onoff = 1 };
	setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
	setsockopt(fd, SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
	(void)!connect(fd, &peer.any, peer_length);
	close(fd);
}

static void tcp(void) { attempt(open_socket(SOCK_STREAM, 0)); }
static void mptcp(void) { attempt(open_socket(SOCK_STREAM, MPTCP)); }

// Each repeat goes to the next port.
static void sweep(void)
{
	tcp();
	peer.v4.sin_port = htons(ntohs(peer.v4.sin_port) + 1);
}

static void fast_open(void)
{
	must(sendto(open_socket(SOCK_STREAM, 0), "x", 1, MSG_FASTOPEN, &peer.any, peer_length));
}

static void fast_open_connect(void)
{
	int fd = open_socket(SOCK_STREAM, 0), on = 1;
	must(setsockopt(fd, IPPROTO_TCP, TCP_FASTOPEN_CONNECT, &on, sizeof on));
	must(connect(fd, &peer.any, peer_length));
	must(write(fd, "x", 1));
}

static void submit(unsigned setup_flags, struct io_uring_sqe request)
{
	struct io_uring_params params = { .flags = setup_flags };
	int ring = syscall(SYS_io_uring_setup, 1, &params);
	if (ring < 0)
		exit(UNSUPPORTED);
	// Before 5.11, a polling thread takes only registered descriptors.
	if (setup_flags & IORING_SETUP_SQPOLL) {
		must(syscall(SYS_io_uring_register, ring, IORING_REGISTER_FILES, &request.fd, 1));
		request.fd = 0;
		request.flags |= IOSQE_FIXED_FILE;
	}
	char *queue = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQ_RING);
	struct io_uring_sqe *entries = mmap(0, sizeof request, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQES);
	entries[0] = request;
	__atomic_store_n((unsigned *)(queue + params.sq_off.tail), 1, __ATOMIC_RELEASE);
	must(syscall(SYS_io_uring_enter, ring, 1, 1, IORING_ENTER_GETEVENTS | IORING_ENTER_SQ_WAKEUP, 0, 0));
}

static void uring_connect(unsigned setup_flags, unsigned char flags)
{
	submit(setup_flags, (struct io_uring_sqe){ .opcode = IORING_OP_CONNECT, .flags = flags,
		.fd = open_socket(SOCK_STREAM, 0), .addr = (unsigned long)&peer, .off = peer_length });
}

static void uring(void) { uring_connect(0, 0); }
static void uring_async(void) { uring_connect(0, IOSQE_ASYNC); }
static void uring_polled(void) { uring_connect(IORING_SETUP_SQPOLL, 0); }

static int connected_udp(void)
{
	int fd = open_socket(SOCK_DGRAM, 0);
	must(connect(fd, &peer.any, peer_length));
	return fd;
}

static struct msghdr datagram(void)
{
	static struct iovec data = { "x", 1 };
	return (struct msghdr){ .msg_name = &peer, .msg_namelen = peer_length, .msg_iov = &data, .msg_iovlen = 1 };
}

static void udp_idle(void) { connected_udp(); }

static void udp_write(void)
{
	int fd = connected_udp();
	must(write(fd, "x", 1));
	close(fd);
}

static void udp_sendto(void) { must(sendto(open_socket(SOCK_DGRAM, 0), "x", 1, 0, &peer.any, peer_length)); }

static void udp_sendmsg(void)
{
	struct msghdr message = datagram();
	must(sendmsg(open_socket(SOCK_DGRAM, 0), &message, 0));
}

static void udp_sendmmsg(void)
{
	struct mmsghdr messages[] = { { datagram(), 0 }, { datagram(), 0 } };
	must(sendmmsg(open_socket(SOCK_DGRAM, 0), messages, 2, 0));
}

static void udp_uring(void)
{
	struct msghdr message = datagram();
	submit(0, (struct io_uring_sqe){ .opcode = IORING_OP_SENDMSG, .flags = IOSQE_ASYNC,
		.fd = open_socket(SOCK_DGRAM, 0), .addr = (unsigned long)&message, .len = 1 });
}

// A sendto that fails after its hook has run, and then a write that does not.
static void udp_after_failure(void)
{
	static char oversized[65535];
	int fd = connected_udp();
	peer.v4.sin_port = htons(1);
	if (sendto(fd, oversized, sizeof oversized, 0, &peer.any, peer_length) >= 0)
		exit(1);
	must(write(fd, "x", 1));
}

// The datagram is held back until the socket has another peer, or none.
static void udp_corked(int family)
{
	int fd = connected_udp();
	must(send(fd, "x", 1, MSG_MORE));
	peer.v4 = (struct sockaddr_in){ .sin_family = family, .sin_port = htons(9), .sin_addr = { htonl(INADDR_LOOPBACK) } };
	must(connect(fd, &peer.any, peer_length));
	must(send(fd, "", 0, 0));
}

static void udp_reconnected(void) { udp_corked(AF_INET); }
static void udp_disconnected(void) { udp_corked(AF_UNSPEC); }

// A child is born in the cgroup that is open as standard input.
static void born_elsewhere(void)
{
	struct clone_args arguments = { .flags = CLONE_INTO_CGROUP, .exit_signal = SIGCHLD };
	if (!must(syscall(SYS_clone3, &arguments, sizeof arguments)))
		_exit(0);
	wait(0);
}

static void echo_request(int type)
{
	int v4 = peer.any.sa_family == AF_INET;
	unsigned char request[8] = { v4 ? 8 : 128, 0, 0xf7, 0xff };
	peer.v4.sin_port = 0;
	must(sendto(open_socket(type, v4 ? IPPROTO_ICMP : IPPROTO_ICMPV6), request, sizeof request, 0, &peer.any, peer_length));
}

static void ping(void) { echo_request(SOCK_DGRAM); }
static void raw_ping(void) { echo_request(SOCK_RAW); }

// The process writes the IPv4 header itself.
static void raw_ip(void)
{
	unsigned char packet[24] = { 0x45, 0, 0, 24, 0, 0, 0, 0, 64, EXPERIMENTAL_PROTOCOL };
	memcpy(packet + 16, &peer.v4.sin_addr, 4);
	must(sendto(open_socket(SOCK_RAW, IPPROTO_RAW), packet, sizeof packet, 0, &peer.any, peer_length));
}

static void packet_socket(void) { must(socket(AF_PACKET, SOCK_RAW, 0)); }
static void old_packet_socket(void) { must(socket(AF_INET, SOCK_PACKET | SOCK_CLOEXEC, 0)); }

static void *renamed_thread(void *unused)
{
	prctl(PR_SET_NAME, "Runner.Worker");
	tcp();
	return unused;
}

static void thread(void)
{
	pthread_t other;
	pthread_create(&other, 0, renamed_thread, 0);
	pthread_join(other, 0);
}

// The process lives on in its second thread.
static void *late_thread(void *unused)
{
	usleep(50000);
	tcp();
	return unused;
}

static void after_leader(void)
{
	pthread_t other;
	pthread_create(&other, 0, late_thread, 0);
	pthread_exit(0);
}

// The parent makes the socket, and a child that it names on standard output uses it.
static void inherited(void)
{
	int fd = open_socket(SOCK_STREAM, 0);
	pid_t child = fork();
	if (!child) {
		attempt(fd);
		_exit(0);
	}
	printf("%d\n", child);
	wait(0);
}

// The same, but the child gets a connected datagram socket over a Unix one.
static void passed(void)
{
	int pair[2], fd;
	char control[CMSG_SPACE(sizeof fd)] = { 0 }, byte;
	struct iovec data = { &byte, 1 };
	struct msghdr message = { .msg_iov = &data, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control };
	struct cmsghdr *rights = CMSG_FIRSTHDR(&message);
	must(socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
	pid_t child = fork();
	if (!child) {
		must(recvmsg(pair[1], &message, 0));
		memcpy(&fd, CMSG_DATA(rights), sizeof fd);
		must(write(fd, "x", 1));
		_exit(0);
	}
	fd = connected_udp();
	*rights = (struct cmsghdr){ .cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS };
	memcpy(CMSG_DATA(rights), &fd, sizeof fd);
	must(sendmsg(pair[0], &message, 0));
	printf("%d\n", child);
	wait(0);
}

// Leaves its session and its parent behind before it connects.
static void orphan(void)
{
	int done[2];
	char byte;
	must(pipe(done));
	if (!fork()) {
		pid_t parent = getpid();
		if (setsid() < 0 || fork())
			_exit(0);
		while (getppid() == parent)
			usleep(1000);
		tcp();
		_exit(0);
	}
	close(done[1]);
	must(read(done[0], &byte, 1));
}

// Sends standard input a byte at a time, and waits for the answer.
static void trickle(void)
{
	int fd = open_socket(SOCK_STREAM, 0), on = 1;
	char byte;
	must(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on));
	must(connect(fd, &peer.any, peer_length));
	while (must(read(0, &byte, 1)))
		must(write(fd, &byte, 1));
	(void)!read(fd, &byte, 1);
}

static int idle(void *unused)
{
	pause();
	return !!unused;
}

// Leaves a process that does nothing. It shares our memory, so that thousands cost little.
static void linger(void)
{
	const size_t stack = 16384;
	must(clone(idle, (char *)malloc(stack) + stack, CLONE_VM | SIGCHLD, 0));
}

static void resolve(void) {}

#define WAY(function) { #function, function }
static const struct {
	const char *name;
	void (*run)(void);
} WAYS[] = {
	WAY(tcp), WAY(mptcp), WAY(sweep), WAY(fast_open), WAY(fast_open_connect), WAY(uring), WAY(uring_async),
	WAY(uring_polled), WAY(udp_idle), WAY(udp_write), WAY(udp_sendto), WAY(udp_sendmsg), WAY(udp_sendmmsg),
	WAY(udp_uring), WAY(udp_after_failure), WAY(ping), WAY(raw_ping), WAY(raw_ip), WAY(packet_socket),
	WAY(old_packet_socket),
	WAY(thread), WAY(after_leader), WAY(inherited), WAY(passed), WAY(orphan), WAY(trickle), WAY(resolve),
	WAY(udp_reconnected), WAY(udp_disconnected), WAY(born_elsewhere), WAY(linger),
};

int main(int argc, char **argv)
{
	struct addrinfo *found, hints = { .ai_socktype = SOCK_STREAM };
	if (argc < 4 || getaddrinfo(argv[2], argv[3], &hints, &found)) {
		fputs("workload: expected WAY HOST PORT [COUNT], with a host that resolves\n", stderr);
		return 2;
	}
	peer_length = found->ai_addrlen;
	memcpy(&peer, found->ai_addr, peer_length);
	if (argc > 4)
		count = atoi(argv[4]);
	for (size_t index = 0; index < sizeof WAYS / sizeof *WAYS; index++) {
		if (strcmp(argv[1], WAYS[index].name))
			continue;
		while (count--)
			WAYS[index].run();
		return 0;
	}
	fprintf(stderr, "workload: no such way: %s\n", argv[1]);
	return 2;
}
