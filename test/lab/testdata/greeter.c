/* A SPANK plugin that shows in a task's output that it was loaded. */
#include <slurm/spank.h>
#include <unistd.h>

SPANK_PLUGIN(greeter, 1)

int slurm_spank_task_init(spank_t spank, int argc, char **argv)
{
	(void)spank, (void)argc, (void)argv;
	return write(STDOUT_FILENO, "greeted\n", 8) < 0;
}
