// Does one thing many times, with both ends in this process: load WORK COUNT.
// It is static and does nothing else, so that a sensor's share is as large as it can be.
#define _GNU_SOURCE
#include <fcntl.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

// 198.51.100.1 and the addresses after it are local in the rig.
static const unsigned FIRST_ADDRESS = 0xc6336401;
enum { ADDRESSES = 250, FIRST_PORT = 10000, WRITE_BYTES = 128 << 10, DATAGRAM_BYTES = 1200, BURST = 32 };

static char buffer[WRITE_BYTES];

static long must(long result)
{
	if (result < 0) {
		perror("load");
		exit(1);
	}
	return result;
}

static struct sockaddr_in address(unsigned host, int port)
{
	return (struct sockaddr_in){ .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = { htonl(host) } };
}

static int bound(int type, int port)
{
	struct sockaddr_in any = address(INADDR_ANY, port);
	int fd = must(socket(AF_INET, type, 0)), on = 1;
	must(setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on));
	must(bind(fd, &any, sizeof any));
	if (type == SOCK_STREAM)
		must(listen(fd, 16));
	return fd;
}

static int connected(int type, unsigned host, int port)
{
	struct sockaddr_in peer = address(host, port);
	int fd = must(socket(AF_INET, type, 0));
	must(connect(fd, &peer, sizeof peer));
	return fd;
}

static void await(pid_t child)
{
	int status;
	must(waitpid(child, &status, 0));
	if (status)
		exit(1);
}

// Two at a time, as `make -j2` would.
static void forks(long count)
{
	pid_t twin = must(fork());
	for (long left = twin ? count - count / 2 : count / 2; left; left--) {
		pid_t child = must(fork());
		if (!child)
			must(execl("/proc/self/exe", "load", NULL));
		await(child);
	}
	if (twin)
		await(twin);
}

// It ends with a reset, so that no port waits to be used again.
static void one_connection(int listener, unsigned host, int port)
{
	struct linger reset = { .l_onoff = 1 };
	int client = connected(SOCK_STREAM, host, port), server = must(accept(listener, NULL, NULL));
	must(setsockopt(client, SOL_SOCKET, SO_LINGER, &reset, sizeof reset));
	close(client);
	close(server);
}

static void same(long count)
{
	int listener = bound(SOCK_STREAM, FIRST_PORT);
	while (count--)
		one_connection(listener, FIRST_ADDRESS, FIRST_PORT);
}

static void distinct(long count)
{
	for (int port = FIRST_PORT; count; port++) {
		int listener = bound(SOCK_STREAM, port);
		for (int host = 0; host < ADDRESSES && count; host++, count--)
			one_connection(listener, FIRST_ADDRESS + host, port);
		close(listener);
	}
}

static void bulk(long mebibytes)
{
	int listener = bound(SOCK_STREAM, FIRST_PORT);
	pid_t reader = must(fork());
	if (!reader) {
		int server = must(accept(listener, NULL, NULL));
		while (must(read(server, buffer, sizeof buffer)))
			;
		exit(0);
	}
	int client = connected(SOCK_STREAM, FIRST_ADDRESS, FIRST_PORT);
	for (long writes = mebibytes * ((1 << 20) / WRITE_BYTES); writes; writes--)
		must(write(client, buffer, sizeof buffer));
	close(client);
	await(reader);
}

// Each burst is read before the next is sent, so that the kernel drops nothing.
static void flood(int client, const struct sockaddr_in *peer, long count)
{
	int server = bound(SOCK_DGRAM, FIRST_PORT);
	while (count) {
		int burst = count < BURST ? count : BURST;
		for (int sent = 0; sent < burst; sent++)
			must(sendto(client, buffer, DATAGRAM_BYTES, 0, peer, peer ? sizeof *peer : 0));
		for (int received = 0; received < burst; received++)
			must(recv(server, buffer, sizeof buffer, 0));
		count -= burst;
	}
}

static void udp(long count)
{
	struct sockaddr_in peer = address(FIRST_ADDRESS, FIRST_PORT);
	flood(must(socket(AF_INET, SOCK_DGRAM, 0)), &peer, count);
}

static void udp_connected(long count) { flood(connected(SOCK_DGRAM, FIRST_ADDRESS, FIRST_PORT), NULL, count); }

// Each is written, looked for where it is not, read, renamed and removed, as an install does.
static void files(long count)
{
	char first[64], second[64];
	must(system("mkdir -p work/app/lib/parts"));
	while (count--) {
		snprintf(first, sizeof first, "work/app/lib/parts/%ld.tmp", count);
		snprintf(second, sizeof second, "work/app/lib/parts/%ld.js", count);
		int file = must(open(first, O_WRONLY | O_CREAT, 0644));
		must(write(file, buffer, DATAGRAM_BYTES));
		close(file);
		if (open(second, O_RDONLY) >= 0)
			exit(1);
		must(rename(first, second));
		file = must(open(second, O_RDONLY));
		must(read(file, buffer, sizeof buffer));
		close(file);
		must(unlink(second));
	}
}

static void syscalls(long count)
{
	while (count--)
		syscall(SYS_getppid);
}

int main(int count, char **words)
{
	static const struct { const char *name; void (*run)(long); } works[] = {
		{ "fork", forks }, { "same", same }, { "distinct", distinct }, { "bulk", bulk },
		{ "udp", udp }, { "udp-connected", udp_connected }, { "files", files }, { "syscalls", syscalls },
	};
	// What `forks` executes.
	if (count == 1)
		return 0;
	for (size_t index = 0; count == 3 && index < sizeof works / sizeof *works; index++) {
		if (!strcmp(words[1], works[index].name)) {
			works[index].run(atol(words[2]));
			return 0;
		}
	}
	fputs("usage: load WORK COUNT\n", stderr);
	return 2;
}
