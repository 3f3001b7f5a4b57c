/* Four ranks that hang in the way that the argument names. */
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int rank, value, other;
static MPI_Comm copy, half;

static __attribute__((noinline)) void receive(int from, int tag, MPI_Comm comm)
{
	MPI_Recv(&value, 1, MPI_INT, from, tag, comm, MPI_STATUS_IGNORE);
	other++;
}

static __attribute__((noinline)) void reduce(void)
{
	MPI_Allreduce(&value, &other, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
	other++;
}

static __attribute__((noinline)) void *nap(void *unused)
{
	for (;;)
		sleep(1000);
	return unused;
}

static __attribute__((noinline)) void relax(void)
{
	static volatile long steps;
	for (;;)
		steps++;
}

static int *volatile nowhere;

static __attribute__((noinline)) void crash(void) { *nowhere = 0; }

static void wait_for_both(void)
{
	MPI_Request requests[2];
	MPI_Status statuses[2];
	MPI_Irecv(&value, 1, MPI_INT, 4 - rank, 17, MPI_COMM_WORLD, &requests[0]);
	MPI_Irecv(&other, 1, MPI_INT, 4 - rank, 18, MPI_COMM_WORLD, &requests[1]);
	MPI_Waitall(2, requests, statuses);
}

#define IS(name) (strcmp(hang, name) == 0)

static void play(const char *hang)
{
	if ((IS("cycle") || IS("thread")) && rank % 2)
		receive(4 - rank, 17, MPI_COMM_WORLD);
	if (IS("waitall") && rank % 2)
		wait_for_both();
	if (IS("split") && rank % 2)
		receive(rank == 1, 17, half);
	if ((IS("tag") || IS("communicator")) && rank == 0)
		MPI_Ssend(&value, 1, MPI_INT, 2, IS("tag") ? 5 : 6, IS("tag") ? MPI_COMM_WORLD : copy);
	if ((IS("tag") || IS("communicator")) && rank == 2)
		receive(0, 6, MPI_COMM_WORLD);
	if (IS("collectives") && rank == 2)
		MPI_Barrier(MPI_COMM_WORLD);
	if (IS("root"))
		MPI_Bcast(&value, 1, MPI_INT, rank == 0, MPI_COMM_WORLD);
	if (IS("chain") && rank < 3)
		receive(rank + 1, 1, MPI_COMM_WORLD);
	if (IS("any-source") && rank < 3)
		receive(rank ? 0 : MPI_ANY_SOURCE, 1, MPI_COMM_WORLD);
	if (rank == 3 && (IS("chain") || IS("any-source")))
		nap(NULL);
	if (rank == 3 && IS("slow"))
		relax();
	if (rank == 3 && IS("stopped")) {
		raise(SIGSTOP);
		pause(); /* Slurm continues a job before it ends it. */
	}
	if (rank == 3 && IS("finalize"))
		MPI_Finalize();
	if (rank == 3 && IS("exit"))
		exit(0);
	if (rank == 3 && IS("crash"))
		crash();
	reduce();
}

int main(int argc, char **argv)
{
	int provided;
	pthread_t thread;
	MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_dup(MPI_COMM_WORLD, &copy);
	MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &half);
	if (strcmp(argv[1], "thread") == 0)
		pthread_create(&thread, NULL, nap, NULL);
	MPI_Barrier(MPI_COMM_WORLD);
	/* A rank that waits spins. */
	if (nice(10) < 0)
		perror("nice");
	printf("rank %d is pid %d\n", rank, getpid());
	fflush(stdout);
	play(argv[1]);
	return 99;
}
