// Kills children at random moments while they start threads, fork and take signals,
// and waits for each. It hangs if a tracer leaves a killed thread stopped.
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void ignore(int number) { (void)number; }

static void *nothing(void *unused) { return unused; }

static void *keep_stopping(void *unused) {
	for (;;) {
		pthread_t thread;
		raise(SIGUSR1);
		raise(SIGTERM);
		if (pthread_create(&thread, NULL, nothing, NULL) == 0)
			pthread_join(thread, NULL);
		if (fork() == 0)
			_exit(0);
		wait(NULL);
	}
	return unused;
}

int main(int argc, char **argv) {
	int rounds = argc > 1 ? atoi(argv[1]) : 0, killed = 0;
	signal(SIGUSR1, ignore);
	signal(SIGTERM, ignore);
	for (int round = 0; round < rounds; round++) {
		pid_t child = fork();
		if (child < 0)
			return 1;
		if (child == 0) {
			pthread_t thread;
			for (int i = 0; i < 3; i++)
				pthread_create(&thread, NULL, keep_stopping, NULL);
			keep_stopping(NULL);
		}
		for (int times = 1 + round % 2; times > 0; times--) {
			usleep(rand() % 3000);
			kill(child, SIGKILL);
		}
		int status;
		killed += waitpid(child, &status, 0) == child && WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
	}
	printf("%d killed\n", killed);
	return 0;
}
