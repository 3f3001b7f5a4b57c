/* Usage: plain segv RANK. A program without MPI, of which one copy faults. */
#include "marks.h"
#include "visits.h"

static void wait_without_mpi(void)
{
	mark("pid");
	for (;;)
		pause();
}

static void fault_without_mpi(void)
{
	mark("pid");
	for (int i = 0; i < size; i++)
		await_mark("pid", i);
	*nowhere = 1; /* FAULT fault_without_mpi */
}

int main(int argc, char **argv)
{
	ask_launcher_for_rank();
	if (getenv("RECORDED"))
		await_visits(2); /* which tell the recorder of the rank's number */
	if (rank != atoi(argv[2]))
		wait_without_mpi();
	fault_without_mpi();
	return 99;
}
