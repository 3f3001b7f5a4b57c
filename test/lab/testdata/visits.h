/* Lets a test's program wait until the recorder has read it from /proc. Each such
 * visit reads the process's limits, which inotify reports. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <unistd.h>

/* With a count of 2, the first of the visits has been taken in whole. */
static inline void await_visits(int count)
{
	/* While the file is open, the recorder's look-up finds the inode that is watched. */
	int limits = open("/proc/self/limits", O_RDONLY | O_CLOEXEC), watch = inotify_init1(IN_CLOEXEC);
	struct inotify_event event;

	if (limits < 0 || inotify_add_watch(watch, "/proc/self/limits", IN_OPEN | IN_CLOSE_NOWRITE) < 0)
		_exit(98);
	while (count > 0)
		if (read(watch, &event, sizeof(event)) == sizeof(event) && event.mask & IN_CLOSE_NOWRITE)
			count--;
	close(watch);
	close(limits);
}
