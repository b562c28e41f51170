// Gets at a file or a process through one kernel interface at a time: prober WAY ARGUMENT...
// It exits 77 if the kernel lacks the way.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/io_uring.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

enum { UNSUPPORTED = 77 };

static long must(long result)
{
	if (result >= 0)
		return result;
	perror("prober");
	exit(1);
}

static void nothing(char **words) { (void)words; }
static void move(char **words) { must(rename(words[0], words[1])); }
static void empty(char **words) { must(truncate(words[0], 0)); }

// FOLDER NAME
static void open_in(char **words) { must(openat(must(open(words[0], O_DIRECTORY)), words[1], O_RDONLY)); }
static void remove_in(char **words) { must(unlinkat(must(open(words[0], O_DIRECTORY)), words[1], 0)); }

static void open_how(char **words)
{
	struct open_how how = { .flags = O_RDONLY };
	must(syscall(SYS_openat2, AT_FDCWD, words[0], &how, sizeof how));
}

// PATH COUNT
static void open_often(char **words)
{
	for (int left = atoi(words[1]); left; left--)
		close(must(open(words[0], O_RDONLY)));
}

static void open_by_uring(char **words)
{
	struct io_uring_params params = { 0 };
	int ring = syscall(SYS_io_uring_setup, 1, &params);
	if (ring < 0)
		exit(UNSUPPORTED);
	char *queue = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQ_RING);
	struct io_uring_sqe *entries = mmap(0, sizeof *entries, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQES);
	entries[0] = (struct io_uring_sqe){ .opcode = IORING_OP_OPENAT, .fd = AT_FDCWD, .addr = (unsigned long)words[0] };
	__atomic_store_n((unsigned *)(queue + params.sq_off.tail), 1, __ATOMIC_RELEASE);
	must(syscall(SYS_io_uring_enter, ring, 1, 1, IORING_ENTER_GETEVENTS, 0, 0));
}

// It asks for an address that nothing is mapped at, so the kernel lets it in and copies nothing.
static void peek(char **words)
{
	char byte;
	struct iovec here = { &byte, 1 }, there = { (void *)1, 1 };
	if (process_vm_readv(atoi(words[0]), &here, 1, &there, 1, 0) < 0 && errno == ENOSYS)
		exit(UNSUPPORTED);
}

static void trace(char **words) { must(ptrace(PTRACE_SEIZE, atoi(words[0]), 0, 0)); }

static void call(char **words)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	strncpy(address.sun_path, words[0], sizeof address.sun_path - 1);
	must(connect(must(socket(AF_UNIX, SOCK_STREAM, 0)), (void *)&address, sizeof address));
}

// Runs a copy of itself that is in no folder.
static void from_memory(char **words)
{
	int copy = must(memfd_create(words[0], 0));
	must(sendfile(copy, must(open("/proc/self/exe", O_RDONLY)), 0, 1 << 30));
	if (!must(fork()))
		must(fexecve(copy, (char *[]){ "copy", "nothing", 0 }, environ));
	int status;
	must(wait(&status));
	exit(status != 0);
}

#define WAY(function) { #function, function }
static const struct {
	const char *name;
	void (*run)(char **);
} WAYS[] = {
	WAY(nothing), WAY(move), WAY(empty), WAY(open_in), WAY(remove_in), WAY(open_how), WAY(open_often),
	WAY(open_by_uring), WAY(peek), WAY(trace), WAY(call), WAY(from_memory),
};

int main(int count, char **words)
{
	for (size_t index = 0; count > 1 && index < sizeof WAYS / sizeof *WAYS; index++) {
		if (!strcmp(words[1], WAYS[index].name)) {
			WAYS[index].run(words + 2);
			return 0;
		}
	}
	fputs("prober: no such way\n", stderr);
	return 2;
}
