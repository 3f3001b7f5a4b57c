/*
 * An interactive job has no output file to which the epilog could add the line
 * that says how to see a failure. So srun or salloc prints it as it exits. No hook
 * is told their status, but a handler of on_exit is.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "dispatch.h"

#define TIMEOUT_MS 5000

static char job[16], outer_job[16], program[PATH_MAX], config_path[PATH_MAX], command[PATH_MAX];
static char *kind;
static int in_batch_job;
static pid_t client;

/* srun and salloc soon set these variables themselves. */
void notice_init(void)
{
	const char *id = getenv("SLURM_JOB_ID"), *environment = getenv("ENVIRONMENT");

	snprintf(outer_job, sizeof(outer_job), "%s", id ? id : "");
	in_batch_job = id && environment && !strcmp(environment, "BATCH");
}

/* salloc tells no hook which job it got, but puts that in its own environment. */
static int find_allocation(void)
{
	const char *id = getenv("SLURM_JOB_ID");

	if (!id || !strcmp(id, outer_job))
		return 0;
	snprintf(job, sizeof(job), "%s", id);
	return 1;
}

/* jobcrash decides whether to print, since only it can read the configuration. */
static void print_notice(int status, void *unused)
{
	char code[16];
	char *argv[] = {program, "epilog-stage", "notice", config_path, job, code, kind, command, NULL};
	pid_t child;

	(void)unused;
	if (!status || getpid() != client || (!job[0] && !find_allocation()))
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

static void arm(const char *config)
{
	/* A heterogeneous job comes here once for each component. */
	if (client || in_batch_job || !library_path("../../bin/jobcrash", program, sizeof(program)))
		return;
	client = getpid();
	snprintf(config_path, sizeof(config_path), "%s", config);
	on_exit(print_notice, NULL);
}

void notice_arm_salloc(const char *config)
{
	kind = "allocation";
	if (!strcmp(program_invocation_short_name, "salloc"))
		arm(config);
}

static int parent_is_salloc(void)
{
	char path[32], name[16] = "";
	FILE *file;

	snprintf(path, sizeof(path), "/proc/%d/comm", getppid());
	if (!(file = fopen(path, "re")))
		return 0;
	if (!fgets(name, sizeof(name), file))
		name[0] = '\0';
	fclose(file);
	return !strcmp(name, "salloc\n");
}

void notice_arm_srun(spank_t sp, const char *config)
{
	uint32_t id, step;
	char **argv;
	int argc;

	if (client || in_batch_job || spank_get_item(sp, S_JOB_ID, &id) || spank_get_item(sp, S_JOB_STEPID, &step) ||
	    spank_get_item(sp, S_JOB_ARGV, &argc, &argv) || argc < 1)
		return;
	/* An allocation ends with its command. */
	kind = !parent_is_salloc() && (outer_job[0] || step > 0) ? "step" : "job";
	snprintf(job, sizeof(job), "%u", id);
	snprintf(command, sizeof(command), "%s", argv[0]);
	arm(config);
}
