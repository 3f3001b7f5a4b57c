// Two processes create and join threads side by side. With an argument, a new thread of the child soon faults.
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

static pthread_barrier_t started;

static void *parked(void *unused) {
	pthread_barrier_wait(&started);
	pause();
	return unused;
}

static void *brief(void *address) {
	if (address)
		*(volatile int *)address = 0;
	return NULL;
}

int main(int argc, char **argv) {
	(void)argv;
	pthread_t thread;
	pid_t child = fork();
	if (!child) {
		pthread_barrier_init(&started, NULL, 2);
		pthread_create(&thread, NULL, parked, NULL);
		pthread_barrier_wait(&started);
	}
	for (long i = 0; !child || !waitpid(child, NULL, WNOHANG); i++) {
		pthread_create(&thread, NULL, brief, !child && argc > 1 && i == 200 ? (void *)0x1234 : NULL);
		pthread_join(thread, NULL);
	}
	return 1;
}
