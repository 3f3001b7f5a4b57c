/* What the fault programs share that needs no MPI. Ranks tell the test, and
 * where MPI cannot serve each other, how far they have come by files named
 * WHAT.RANK in the job's directory. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int rank, size;
static int *volatile nowhere;

/* Makes the file, which holds the pid. */
static void mark(const char *what)
{
	char name[64], draft[72];
	snprintf(name, sizeof name, "%s.%d", what, rank);
	snprintf(draft, sizeof draft, ".%s", name);
	int fd = open(draft, O_WRONLY | O_CREAT | O_TRUNC, 0644);
	dprintf(fd, "%d\n", getpid());
	close(fd);
	rename(draft, name);
}

static void await_mark(const char *what, int of)
{
	char name[64];
	snprintf(name, sizeof name, "%s.%d", what, of);
	while (access(name, F_OK) != 0)
		usleep(2000);
}

static int first_variable(const char *a, const char *b, const char *c)
{
	return atoi(getenv(a) ? getenv(a) : getenv(b) ? getenv(b) : getenv(c));
}

static void ask_launcher_for_rank(void)
{
	rank = first_variable("OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID");
	size = first_variable("OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_NTASKS");
}
