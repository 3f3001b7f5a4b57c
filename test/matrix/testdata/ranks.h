/* Puts every other rank inside MPI before the origin fails, so that each stack
 * is known in advance. */
#include <mpi.h>

#include "marks.h"

enum { ARRIVED = 1, NEVER };

/* In MPICH 5 and MVAPICH 4 an abort asks the launcher to end the job and then
 * returns, so the caller runs on until it is killed. This holds it at its line. */
#define FATAL(call) for (call;; pause())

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

/* Names each sender, because with MPI_ANY_SOURCE MPICH 5 can miss a report. */
static void await_reports(int except)
{
	for (int from = 0, report; from < size; from++)
		if (from != rank && from != except)
			MPI_Recv(&report, 1, MPI_INT, from, ARRIVED, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

/* Returns in the origin alone. */
static void single_out(int origin)
{
	if (rank != origin)
		wait_in_mpi(origin);
	await_reports(origin);
}
