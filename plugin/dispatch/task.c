/*
 * What happens inside a task between fork and exec. Only there are its
 * directory, output files and environment final. It reports them through shared
 * memory, which exec discards, so the job inherits no descriptor.
 */
#define _GNU_SOURCE
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "dispatch.h"

static struct task_facts *table;
static uint32_t table_length;

void task_facts_reserve(spank_t sp)
{
	uint32_t tasks = 0;
	void *shared;

	spank_get_item(sp, S_JOB_LOCAL_TASK_COUNT, &tasks);
	shared = mmap(NULL, tasks * sizeof(*table), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (shared != MAP_FAILED) {
		table = shared;
		table_length = tasks;
	}
}

struct task_facts *task_facts_of(spank_t sp)
{
	int id;

	if (!table || spank_get_item(sp, S_TASK_ID, &id) || (uint32_t)id >= table_length)
		return NULL;
	return &table[id];
}

/* The table starts out as zeros, which end each path. */
static void read_link(const char *link, char *path)
{
	if (readlink(link, path, PATH_MAX - 1) < 0)
		path[0] = '\0';
}

static void read_file_link(int fd, const char *link, char *path)
{
	struct stat st;

	if (!fstat(fd, &st) && S_ISREG(st.st_mode))
		read_link(link, path);
}

void task_facts_fill(spank_t sp, struct task_facts *facts)
{
	spank_getenv(sp, "SLURM_JOB_NAME", facts->job_name, sizeof(facts->job_name));
	spank_getenv(sp, "SLURM_RESTART_COUNT", facts->restarts, sizeof(facts->restarts));
	read_link("/proc/self/cwd", facts->dir);
	read_file_link(STDOUT_FILENO, "/proc/self/fd/1", facts->out);
	read_file_link(STDERR_FILENO, "/proc/self/fd/2", facts->err);
}

/*
 * Tells the recorder's probe which streams are the task's own output, and so no
 * pipeline's data. No descriptor can be this high, so the writes only fail.
 */
void task_declare_output(void)
{
	const int declaration = 0x6a630000; /* as in the package writeprobe */

	for (int fd = STDERR_FILENO; fd >= STDOUT_FILENO; fd--)
		(void)!write(declaration + fd, "", 0);
}

void task_set_core_limit(uint64_t limit)
{
	struct rlimit now, wanted;

	if (getrlimit(RLIMIT_CORE, &now))
		return;
	wanted.rlim_cur = limit;
	wanted.rlim_max = limit > now.rlim_max ? limit : now.rlim_max;
	if (setrlimit(RLIMIT_CORE, &wanted)) {
		/* Without CAP_SYS_RESOURCE, go as far as the hard limit. */
		now.rlim_cur = now.rlim_max;
		setrlimit(RLIMIT_CORE, &now);
	}
}
