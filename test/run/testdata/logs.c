/* Logs to standard error until the tracer stops listening, and gives up once it listens again. */
#define _GNU_SOURCE
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

static long switches(void)
{
	struct rusage usage;

	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_nvcsw;
}

/* The first loop uses up what allowance there is, so that only an alarm can stop the program. */
static int is_heard(void)
{
	for (int i = 0; i < 20000; i++)
		getppid();
	long before = switches();
	clearerr(stderr);
	return switches() > before;
}

int main(void)
{
	for (int i = 0; i < 30000; i++)
		fprintf(stderr, "step %d\n", i);
	for (alarm(60); !is_heard();)
		;
	for (int i = 0; i < 20000; i++)
		getppid();
	fprintf(stderr, "the mesh has %s cells\n", "no");
	return 3;
}
