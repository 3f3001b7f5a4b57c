#ifndef JOBCRASH_DISPATCH_H
#define JOBCRASH_DISPATCH_H

#include <limits.h>
#include <slurm/spank.h>
#include <stdint.h>
#include <sys/types.h>

#include "../call.h"

#pragma GCC visibility push(hidden)

/* library.c */
int library_path(const char *name, char *path, size_t size);
int library_load(void);
void library_call(struct jobcrash_call *call);

/* notice.c: in srun and salloc. */
void notice_init(void);
void notice_arm_salloc(const char *config);
void notice_arm_srun(spank_t sp, const char *config);

/* perf.c: in slurmd. */
void perf_keep_ready(void);

/* sigchld.c: before Go is loaded, and after each call into it. */
void sigchld_guard(void);
void sigchld_block_again(void);

/* task.c */
struct task_facts {
	char dir[PATH_MAX], out[PATH_MAX], err[PATH_MAX];
	char job_name[256], restarts[16];
	uint64_t core_limit; /* the other way: what the library chose after the fork */
};
void task_facts_reserve(spank_t sp);
struct task_facts *task_facts_of(spank_t sp);
void task_facts_fill(spank_t sp, struct task_facts *facts);
void task_declare_output(void);
void task_set_core_limit(uint64_t limit);

/* uploader.c */
void uploader_start(const char *config);

#pragma GCC visibility pop

#endif
