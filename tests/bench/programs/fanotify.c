// What fanotify would cost at the least: it reads the opens, renames and removals on the file
// system of the folder that it is given, and does nothing with them.
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdio.h>
#include <sys/fanotify.h>
#include <unistd.h>

int main(int count, char **words)
{
	static char events[1 << 20];
	int queue = fanotify_init(FAN_REPORT_DFID_NAME | FAN_UNLIMITED_QUEUE, 0);
	if (count != 2 || fanotify_mark(queue, FAN_MARK_ADD | FAN_MARK_FILESYSTEM, FAN_OPEN | FAN_MOVE | FAN_DELETE, AT_FDCWD, words[1])) {
		perror("fanotify");
		return 1;
	}
	fputs("watching\n", stderr);
	// It lets them gather, as the agent does.
	while (read(queue, events, sizeof events) > 0)
		usleep(20000);
	return 1;
}
