/*
 * What the dispatcher and the Go library say to each other. Only the dispatcher
 * includes Slurm's headers, so only it is tied to a Slurm release.
 */
#ifndef JOBCRASH_CALL_H
#define JOBCRASH_CALL_H

#include <stdint.h>

/* Changes with the layout below, so that a half-finished upgrade is refused. */
#define JOBCRASH_ENTRY "jobcrash_hook_4"

enum jobcrash_hook {
	JOBCRASH_STEP_INIT,  /* as root */
	JOBCRASH_USER_INIT,  /* with the user's effective ids, just before the forks */
	JOBCRASH_TASK_START, /* as root; the task has not run yet */
	JOBCRASH_TASK_EXIT,
	JOBCRASH_STEP_EXIT,
};

struct jobcrash_call {
	enum jobcrash_hook hook;
	const char *config; /* NULL for the default */
	const char *library_dir;
	const char *slurm_version;
	const char *cluster; /* NULL if unknown */
	int off;

	uint32_t job, step, uid, gid;
	uint32_t array_job, array_task;
	uint32_t node_count, task_count;
	uint64_t memory_mib; /* allocated on this node, or 0 */
	int all_cpus;        /* the job can run on every CPU of the node */
	uint32_t *groups;
	int group_count;
	char **argv, **env;

	uint32_t task;
	int pid; /* 0 in the extern step, which has no task */
	int status;
	const char *dir, *out, *err, *job_name, *restarts;

	/* The library's answers. The dispatcher frees message. */
	int set_core_limit;
	uint64_t core_limit;
	char *message;
};

#endif
