// Takes its signals as a server does: it blocks them all, and asks for them.
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

int main(void) {
	for (int i = 0; i < 20000; i++)
		getppid();
	sigset_t all;
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	fprintf(stderr, "ready\n");
	struct timespec moment = {.tv_nsec = 100000000};
	if (sigtimedwait(&all, NULL, &moment) < 0)
		puts("no signal is pending");
	return 0;
}
