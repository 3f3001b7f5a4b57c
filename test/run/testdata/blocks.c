/* Makes most of its calls with all signals blocked for a moment, so the tracer's allowance ends at such a time. */
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

int main(void)
{
	sigset_t all, before;

	sigfillset(&all);
	for (int i = 0; i < 2000; i++) {
		sigprocmask(SIG_BLOCK, &all, &before);
		for (int call = 0; call < 10; call++)
			getppid();
		sigprocmask(SIG_SETMASK, &before, NULL);
	}
	fprintf(stderr, "the mesh has %s cells\n", "no");
	return 3;
}
