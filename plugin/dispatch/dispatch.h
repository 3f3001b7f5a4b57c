#ifndef JOBCRASH_DISPATCH_H
#define JOBCRASH_DISPATCH_H

#include <limits.h>
#include <slurm/spank.h>
#include <stdint.h>
#include <sys/types.h>

#include "../call.h"

#pragma GCC visibility push(hidden)

/* library.c */
int library_load(void);
void library_call(struct jobcrash_call *call);

/* task.c */
struct task_paths {
	char dir[PATH_MAX], out[PATH_MAX], err[PATH_MAX];
};
void task_paths_reserve(spank_t sp);
struct task_paths *task_paths_of(spank_t sp);
void task_paths_fill(struct task_paths *paths);
void task_set_core_limit(uint64_t limit);

#pragma GCC visibility pop

#endif
