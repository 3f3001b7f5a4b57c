/*
 * An interactive srun has no output file to which the epilog could add the line
 * that says how to see a failure. So srun prints it as it exits. No hook is told
 * srun's status, but a handler of on_exit is.
 */
#define _GNU_SOURCE
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "dispatch.h"

#define INTERACTIVE_STEP 0xfffffffa
#define TIMEOUT_MS 2000

static char job[16], program[PATH_MAX], config_path[PATH_MAX], command[PATH_MAX];
static int in_allocation, in_batch_job;
static pid_t srun;

/* srun soon sets these variables itself. */
void notice_init(void)
{
	const char *kind = getenv("ENVIRONMENT");

	in_allocation = getenv("SLURM_JOB_ID") != NULL;
	in_batch_job = in_allocation && kind && !strcmp(kind, "BATCH");
}

/* jobcrash decides whether to print, since only it can read the configuration. */
static void print_notice(int status, void *unused)
{
	char code[16];
	char *argv[] = {program, "epilog-stage", "notice", config_path, job, code, in_allocation ? "step" : "job", command, NULL};
	pid_t child;

	(void)unused;
	if (!status || getpid() != srun)
		return;
	snprintf(code, sizeof(code), "%d", status);
	if (posix_spawn(&child, program, NULL, NULL, argv, environ))
		return;
	for (int waited = 0; !waitpid(child, NULL, WNOHANG); waited++) {
		if (waited == TIMEOUT_MS) {
			kill(child, SIGKILL);
			return;
		}
		usleep(1000);
	}
}

void notice_arm(spank_t sp, const char *config)
{
	uint32_t id, step;
	char **argv;
	int argc;

	/* A heterogeneous step comes here once for each component. */
	if (srun || in_batch_job || spank_get_item(sp, S_JOB_ID, &id) || spank_get_item(sp, S_JOB_STEPID, &step) ||
	    spank_get_item(sp, S_JOB_ARGV, &argc, &argv) || argc < 1 || !library_path("../../bin/jobcrash", program, sizeof(program)))
		return;
	srun = getpid();
	in_allocation = step != INTERACTIVE_STEP && (in_allocation || step > 0);
	snprintf(job, sizeof(job), "%u", id);
	snprintf(config_path, sizeof(config_path), "%s", config);
	snprintf(command, sizeof(command), "%s", argv[0]);
	on_exit(print_notice, NULL);
}
