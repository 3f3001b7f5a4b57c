/* Logs to standard error, makes many system calls and fails an assertion. With an argument, a thread does. */
#include <assert.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static void call(void)
{
	for (int i = 0; i < 20000; i++)
		getppid();
}

static void *work(void *unused)
{
	int cells = 0;

	for (int i = 0; i < 5000; i++)
		fprintf(stderr, "step %d\n", i);
	call();
	assert(cells > 0);
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	if (argc == 1)
		work(argv);
	call();
	pthread_create(&thread, NULL, work, NULL);
	return pthread_join(thread, NULL);
}
