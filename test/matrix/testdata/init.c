/* Usage: init init RANK. That rank faults inside MPI_Init, which in every MPI
 * reads the environment and so calls the getenv below. */
#include <mpi.h>
#include <string.h>

#include "marks.h"
#include "visits.h"

extern char **environ;
static __thread int armed;

static void fault_under_init(void)
{
	*nowhere = 1; /* FAULT fault_under_init */
}

char *getenv(const char *name)
{
	size_t length = strlen(name);
	if (armed) {
		armed = 0; /* a runtime's signal handler may come here too */
		fault_under_init();
	}
	for (char **entry = environ; entry && *entry; entry++)
		if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=')
			return *entry + length + 1;
	return NULL;
}

static void start_mpi(int origin)
{
	if (getenv("RECORDED"))
		await_visits(2); /* which tell the recorder of the rank's number */
	mark("pid");
	if (rank == origin) {
		for (int i = 0; i < size; i++)
			await_mark("pid", i);
		armed = 1;
	}
	MPI_Init(NULL, NULL);
	MPI_Barrier(MPI_COMM_WORLD); /* MPI_Init need not wait for the others */
}

int main(int argc, char **argv)
{
	ask_launcher_for_rank();
	start_mpi(atoi(argv[2]));
	return 99;
}
