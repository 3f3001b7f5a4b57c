/*
 * The SPANK hooks. Slurm loads this file into srun, sbatch, salloc and slurmd
 * too, where a Go runtime would change the limits that jobs inherit, so the
 * logic is in a library that only slurmstepd opens. No hook ever fails.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <slurm/slurm.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "dispatch.h"

SPANK_PLUGIN(jobcrash, 1)

#define DEFAULT_CONFIG "/etc/jobcrash/jobcrash.toml"

static struct jobcrash_call call;
static int loaded;

static int parse_option(int val, const char *value, int remote)
{
	(void)val;
	if (value && (!strcasecmp(value, "off") || !strcasecmp(value, "on"))) {
		call.off = !strcasecmp(value, "off");
		return 0;
	}
	if (remote)
		return 0;
	slurm_error("--jobcrash takes on or off, not \"%s\"", value ? value : "");
	return -1;
}

static struct spank_option option = {
	"jobcrash", "on|off", "keep stacks and cores if the job fails (default on)", 1, 0, parse_option,
};

static void dispatch(spank_t sp, enum jobcrash_hook hook)
{
	int argc;

	/* Slurm replaces both arrays while it sets the step up. */
	spank_get_item(sp, S_JOB_ARGV, &argc, &call.argv);
	spank_get_item(sp, S_JOB_ENV, &call.env);
	spank_get_item(sp, S_JOB_SUPPLEMENTARY_GIDS, &call.groups, &call.group_count);
	call.hook = hook;
	library_call(&call);
}

static void dispatch_task(spank_t sp, enum jobcrash_hook hook)
{
	call.pid = 0;
	spank_get_item(sp, S_TASK_PID, &call.pid);
	spank_get_item(sp, S_TASK_GLOBAL_ID, &call.task);
	dispatch(sp, hook);
}

static const char *config_path(void)
{
	return call.config ? call.config : DEFAULT_CONFIG;
}

/* As config.IsOff, but before any Go has run, in case that is what does harm. */
static int switched_off(void)
{
	const char *config = config_path();
	const char *slash = strrchr(config, '/');
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%.*sjobcrash.off", slash ? (int)(slash + 1 - config) : 0, config);
	return !access(path, F_OK);
}

/* No SPANK item names the cluster, and in a step SLURM_CLUSTER_NAME is the user's to set. */
static void read_slurm_conf(spank_t sp)
{
	const slurm_conf_t *conf = dlsym(RTLD_DEFAULT, "slurm_conf");
	uint16_t cpus = 0;

	if (!conf)
		return;
	call.cluster = conf->cluster_name;
	spank_get_item(sp, S_JOB_NCPUS, &cpus);
	call.all_cpus = !conf->task_plugin || !strstr(conf->task_plugin, "cgroup") || cpus >= sysconf(_SC_NPROCESSORS_ONLN);
}

static void read_arguments(int ac, char **av)
{
	for (int i = 0; i < ac; i++) {
		av[i][strcspn(av[i], "\r")] = '\0'; /* Slurm leaves a DOS line end on the last word */
		if (!strncmp(av[i], "config=", strlen("config=")))
			call.config = av[i] + strlen("config=");
		else if (av[i][0] && spank_context() != S_CTX_LOCAL && spank_context() != S_CTX_ALLOCATOR) /* the user would see it */
			slurm_info("jobcrash: plugstack.conf: unknown argument \"%s\"; only config=FILE is known", av[i]);
	}
}

int slurm_spank_init(spank_t sp, int ac, char **av)
{
	if (spank_context() == S_CTX_SLURMD) {
		read_arguments(ac, av);
		uploader_start(config_path());
		if (!switched_off())
			perf_keep_ready();
	} else {
		spank_option_register(sp, &option);
		notice_init();
	}
	return ESPANK_SUCCESS;
}

int slurm_spank_init_post_opt(spank_t sp, int ac, char **av)
{
	read_arguments(ac, av);
	if (!spank_remote(sp)) {
		/* The epilog also runs on nodes that see no step. */
		if (call.off)
			spank_job_control_setenv(sp, "JOBCRASH", "off", 1);
		else if (!switched_off())
			notice_arm_salloc(config_path());
		return ESPANK_SUCCESS;
	}
	if (switched_off() || !(loaded = library_load()))
		return ESPANK_SUCCESS;
	read_slurm_conf(sp);
	spank_get_item(sp, S_SLURM_VERSION, &call.slurm_version);
	spank_get_item(sp, S_JOB_ID, &call.job);
	spank_get_item(sp, S_JOB_STEPID, &call.step);
	spank_get_item(sp, S_JOB_UID, &call.uid);
	spank_get_item(sp, S_JOB_GID, &call.gid);
	spank_get_item(sp, S_JOB_ARRAY_ID, &call.array_job);
	spank_get_item(sp, S_JOB_ARRAY_TASK_ID, &call.array_task);
	spank_get_item(sp, S_JOB_NNODES, &call.node_count);
	spank_get_item(sp, S_JOB_TOTAL_TASK_COUNT, &call.task_count);
	if (spank_get_item(sp, S_STEP_ALLOC_MEM, &call.memory_mib) || !call.memory_mib)
		spank_get_item(sp, S_JOB_ALLOC_MEM, &call.memory_mib);
	task_facts_reserve(sp);
	dispatch(sp, JOBCRASH_STEP_INIT);
	return ESPANK_SUCCESS;
}

int slurm_spank_local_user_init(spank_t sp, int ac, char **av)
{
	(void)ac, (void)av;
	if (!call.off && !switched_off())
		notice_arm_srun(sp, config_path());
	return ESPANK_SUCCESS;
}

int slurm_spank_user_init(spank_t sp, int ac, char **av)
{
	(void)ac, (void)av;
	if (!loaded)
		return ESPANK_SUCCESS;
	dispatch(sp, JOBCRASH_USER_INIT);
	/* Slurm applies this variable after the last hook, and then removes it. */
	if (call.set_core_limit)
		spank_unsetenv(sp, "SLURM_RLIMIT_CORE");
	return ESPANK_SUCCESS;
}

/* The next two run in the forked task, where calling Go would hang. */

int slurm_spank_task_init_privileged(spank_t sp, int ac, char **av)
{
	(void)sp, (void)ac, (void)av;
	if (call.set_core_limit)
		task_set_core_limit(call.core_limit);
	return ESPANK_SUCCESS;
}

int slurm_spank_task_init(spank_t sp, int ac, char **av)
{
	struct task_facts *facts = task_facts_of(sp);

	(void)ac, (void)av;
	if (facts)
		task_facts_fill(sp, facts);
	if (loaded && !call.off)
		task_declare_output();
	if (facts && call.set_core_limit && facts->core_limit < call.core_limit)
		task_set_core_limit(facts->core_limit);
	return ESPANK_SUCCESS;
}

int slurm_spank_task_post_fork(spank_t sp, int ac, char **av)
{
	struct task_facts *facts = task_facts_of(sp);

	(void)ac, (void)av;
	if (loaded)
		dispatch_task(sp, JOBCRASH_TASK_START);
	if (facts)
		facts->core_limit = call.core_limit;
	return ESPANK_SUCCESS;
}

int slurm_spank_task_exit(spank_t sp, int ac, char **av)
{
	struct task_facts *facts = task_facts_of(sp);

	(void)ac, (void)av;
	if (!loaded)
		return ESPANK_SUCCESS;
	if (facts) {
		call.dir = facts->dir;
		call.out = facts->out;
		call.err = facts->err;
		call.job_name = facts->job_name;
		call.restarts = facts->restarts;
	}
	spank_get_item(sp, S_TASK_EXIT_STATUS, &call.status);
	dispatch_task(sp, JOBCRASH_TASK_EXIT);
	return ESPANK_SUCCESS;
}

int slurm_spank_exit(spank_t sp, int ac, char **av)
{
	(void)ac, (void)av;
	if (loaded)
		dispatch(sp, JOBCRASH_STEP_EXIT);
	return ESPANK_SUCCESS;
}
