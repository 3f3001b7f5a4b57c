/* Puts every other rank inside MPI before the origin fails, so that each stack
 * is known in advance. */
#include <mpi.h>

#include "marks.h"

enum { ARRIVED = 1, NEVER };

static void start(int *argc, char ***argv)
{
	int provided;
	MPI_Init_thread(argc, argv, MPI_THREAD_FUNNELED, &provided);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	mark("pid");
}

/* One call both reports and waits, so whoever has the report knows where this
 * rank is. */
static void wait_in_mpi(int report_to)
{
	int reply;
	MPI_Sendrecv(&rank, 1, MPI_INT, report_to, ARRIVED, &reply, 1, MPI_INT, report_to, NEVER, MPI_COMM_WORLD,
		     MPI_STATUS_IGNORE);
}

static void await_reports(int count)
{
	for (int from; count > 0; count--)
		MPI_Recv(&from, 1, MPI_INT, MPI_ANY_SOURCE, ARRIVED, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

/* Returns in the origin alone. */
static void single_out(int origin)
{
	if (rank != origin)
		wait_in_mpi(origin);
	await_reports(size - 1);
}
