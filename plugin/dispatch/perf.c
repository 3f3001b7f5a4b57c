/*
 * The kernel makes whoever opens a node's only perf event wait for an RCU grace
 * period, which would be most of a job's wait for its recorder. So slurmd holds
 * one. It counts nothing, is never enabled, and no child inherits it.
 */
#define _GNU_SOURCE
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "dispatch.h"

void perf_keep_ready(void)
{
	struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE, .size = sizeof(attr), .config = PERF_COUNT_SW_DUMMY, .disabled = 1};

	/* If the kernel refuses, it refuses the recorder too, which says so. */
	syscall(SYS_perf_event_open, &attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
}
