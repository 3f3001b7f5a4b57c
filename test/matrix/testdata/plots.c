/* Usage: plots PLOT [RANK [RANK]]. Endings in which more than one rank has a part. */
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>

#include "ranks.h"

static int first, second;
static struct sigaction runtime_action;

/* Holds each of the two ranks until the other has faulted too. Otherwise a busy
 * machine lets the launcher kill one of them first. On return the fault recurs. */
static void meet_other_fault(int number)
{
	mark("faulted");
	await_mark("faulted", first + second - rank);
	sigaction(number, &runtime_action, NULL);
}

static void fault_together(void)
{
	struct sigaction meet = {.sa_handler = meet_other_fault};
	int other = first + second - rank, token;
	if (rank != first && rank != second)
		wait_in_mpi(first);
	if (rank == first)
		await_reports(second);
	sigaction(SIGSEGV, &meet, &runtime_action);
	MPI_Sendrecv(&rank, 1, MPI_INT, other, 0, &token, 1, MPI_INT, other, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	*nowhere = 1; /* FAULT fault_together */
}

static void abort_together(void)
{
	MPI_Barrier(MPI_COMM_WORLD);
	FATAL(MPI_Abort(MPI_COMM_WORLD, 0)); /* FAULT abort_together */
}

static sigjmp_buf recovery;

static void recover(int number) { siglongjmp(recovery, number); }

static void survive_fault(void)
{
	struct sigaction jump = {.sa_handler = recover};
	sigaction(SIGSEGV, &jump, &runtime_action);
	if (sigsetjmp(recovery, 1) == 0)
		*nowhere = 1;
	sigaction(SIGSEGV, &runtime_action, NULL);
}

static void abort_beside_survivor(void)
{
	if (rank == (first + 1) % size)
		survive_fault();
	single_out(first);
	FATAL(MPI_Abort(MPI_COMM_WORLD, 1)); /* FAULT abort_beside_survivor */
}

static void finish(void)
{
	MPI_Finalize();
	exit(0);
}

/* Intel's proxy leaves zombies, which have a pid but no executable. */
static int alive(int pid)
{
	char path[64];
	snprintf(path, sizeof path, "/proc/%d/exe", pid);
	return access(path, F_OK) == 0;
}

/* Outlives the others, so that no launcher can make victims of them. The lab's
 * nodes share their pids. */
static void exit_after_finalize(void)
{
	int pid = getpid(), pids[size];
	MPI_Allgather(&pid, 1, MPI_INT, pids, 1, MPI_INT, MPI_COMM_WORLD);
	if (rank != first)
		finish();
	MPI_Finalize();
	for (int i = 0; i < size; i++)
		while (i != rank && alive(pids[i]))
			usleep(2000);
	exit(3); /* FAULT exit_after_finalize */
}

/* A deadlocked rank spins, for as long as Slurm takes to end it. */
static void announce_deadlock(void)
{
	mark("stuck");
	if (nice(10) < 0)
		perror("nice");
}

static void enter_lonely_barrier(void)
{
	announce_deadlock();
	if (rank != first)
		wait_in_mpi(first);
	MPI_Barrier(MPI_COMM_WORLD); /* FAULT enter_lonely_barrier */
}

static void wait_in_ring(void)
{
	announce_deadlock();
	wait_in_mpi((rank + 1) % size);
}

static pthread_barrier_t threads_started;

static void *rest_in_thread(void *unused)
{
	pthread_barrier_wait(&threads_started);
	for (;;)
		pause();
	return unused;
}

static void wait_with_threads(void)
{
	pthread_t thread;
	pthread_barrier_init(&threads_started, NULL, 4);
	for (int i = 0; i < 3; i++)
		pthread_create(&thread, NULL, rest_in_thread, NULL);
	pthread_barrier_wait(&threads_started);
	wait_in_ring();
}

static const struct {
	const char *name;
	void (*play)(void);
} plots[] = {
	{"two-ranks", fault_together},
	{"all-abort", abort_together},
	{"survivor", abort_beside_survivor},
	{"after-finalize", exit_after_finalize},
	{"odd-one", enter_lonely_barrier},
	{"ring", wait_in_ring},
	{"threads", wait_with_threads},
	{"success", finish},
};

int main(int argc, char **argv)
{
	start(&argc, &argv);
	first = argc > 2 ? atoi(argv[2]) : -1;
	second = argc > 3 ? atoi(argv[3]) : -1;
	for (size_t i = 0; i < sizeof plots / sizeof *plots; i++)
		if (strcmp(argv[1], plots[i].name) == 0)
			plots[i].play();
	fprintf(stderr, "%s did not end the rank\n", argv[1]);
	return 99;
}
