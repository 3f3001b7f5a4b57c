/*
 * Opens the Go library inside slurmstepd, and undoes what its runtime does to
 * the state that tasks inherit. Messages are logged at info level, because
 * slurmstepd copies its errors into the job's output.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <libgen.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "dispatch.h"

#define LIBRARY "libjobcrash_step.so"

/* With less address space than this, the Go runtime may abort its host. */
#define LEAST_ADDRESS_SPACE (4ULL << 30)

static void (*entry)(struct jobcrash_call *);
static struct rlimit open_files;
static sigset_t ignored;
static int restored;
static const char *directory;

/* Names a file by its path from the plugin's own directory. */
int library_path(const char *name, char *path, size_t size)
{
	static char own[PATH_MAX];
	Dl_info info;

	return dladdr(&entry, &info) && realpath(info.dli_fname, own) &&
	       (size_t)snprintf(path, size, "%s/%s", directory = dirname(own), name) < size;
}

static void save_inherited(void)
{
	struct sigaction action;

	getrlimit(RLIMIT_NOFILE, &open_files);
	sigemptyset(&ignored);
	for (int sig = 1; sig < SIGRTMIN; sig++)
		if (!sigaction(sig, NULL, &action) && action.sa_handler == SIG_IGN)
			sigaddset(&ignored, sig);
}

/* Go raises the open-file limit, and exec resets a signal that Go handles. */
static void restore_inherited(void)
{
	setrlimit(RLIMIT_NOFILE, &open_files);
	for (int sig = 1; sig < SIGRTMIN; sig++)
		if (sigismember(&ignored, sig) == 1)
			signal(sig, SIG_IGN);
}

int library_load(void)
{
	char path[PATH_MAX];
	struct rlimit space;
	void *library;

	if (!getrlimit(RLIMIT_AS, &space) && space.rlim_cur < LEAST_ADDRESS_SPACE) {
		slurm_info("jobcrash: off for this step: slurmd's address space limit is under 4 GiB");
		return 0;
	}
	if (!library_path(LIBRARY, path, sizeof(path))) {
		slurm_info("jobcrash: off for this step: cannot find the plugin's own directory");
		return 0;
	}
	save_inherited();
	sigchld_guard();
	if (!(library = dlopen(path, RTLD_NOW | RTLD_LOCAL)) || !(entry = dlsym(library, JOBCRASH_ENTRY))) {
		slurm_info("jobcrash: off for this step: %s", dlerror());
		return 0;
	}
	return 1;
}

void library_call(struct jobcrash_call *call)
{
	call->library_dir = directory;
	entry(call);
	sigchld_block_again();
	/* The runtime starts on a thread of its own; the first call waits for it. */
	if (!restored) {
		restore_inherited();
		restored = 1;
	}
	if (call->message) {
		slurm_info("jobcrash: %s", call->message);
		free(call->message);
		call->message = NULL;
	}
}
