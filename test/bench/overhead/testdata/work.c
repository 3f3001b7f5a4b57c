/* Prints the nanoseconds that one unit of some work takes, each time it reads a line. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#ifdef WITH_MPI
#include <mpi.h>
#endif

static int rank;

static void *nothing(void *unused) { return unused; }

static void thread(void)
{
	pthread_t id;

	pthread_create(&id, NULL, nothing, NULL);
	pthread_join(id, NULL);
}

static void command(void)
{
	if (!fork())
		_exit(execl("/bin/true", "true", NULL));
	wait(NULL);
}

static void null_call(void) { syscall(SYS_getppid); }

static void compute(void)
{
	static volatile double x = 1;

	for (int i = 0; i < 10000; i++)
		x = x * 0.999 + 1;
}

static void exchange(void)
{
#ifdef WITH_MPI
	char byte = 0;

	MPI_Sendrecv_replace(&byte, 1, MPI_CHAR, !rank, 0, !rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
#endif
}

static double now(void)
{
	struct timespec t;

	clock_gettime(CLOCK_MONOTONIC, &t);
	return t.tv_sec * 1e9 + t.tv_nsec;
}

/* The longest time for which this thread did not run, over some milliseconds. */
static double longest_pause(int milliseconds)
{
	double longest = 0, last = now();

	for (double end = last + milliseconds * 1e6, t; last < end; last = t)
		if ((t = now()) - last > longest)
			longest = t - last;
	return longest;
}

static const struct {
	const char *name;
	void (*unit)(void);
} works[] = {
	{ "thread", thread }, { "command", command }, { "syscall", null_call }, { "compute", compute }, { "latency", exchange },
};

/* Requests, "NAME COUNT", come through a FIFO for each rank, and answers go through another. */
int main(int argc, char **argv)
{
	char name[32];
	FILE *requests, *answers;
	int count;

#ifdef WITH_MPI
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
#endif
	(void)argc, (void)argv;
	requests = fopen(rank ? "requests1" : "requests0", "r");
	answers = fopen(rank ? "/dev/null" : "answers", "w");
	while (fscanf(requests, "%31s %d", name, &count) == 2 && count) {
		if (!strcmp(name, "pause")) {
			fprintf(answers, "%f\n", longest_pause(count));
			fflush(answers);
		}
		for (size_t w = 0; w < sizeof(works) / sizeof(*works); w++) {
			double start;

			if (strcmp(name, works[w].name))
				continue;
			works[w].unit();
			start = now();
			for (int i = 0; i < count; i++)
				works[w].unit();
			fprintf(answers, "%f\n", (now() - start) / count);
			fflush(answers);
		}
	}
#ifdef WITH_MPI
	MPI_Finalize();
#endif
	return 0;
}
