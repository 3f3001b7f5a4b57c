/* Wants the CPU every millisecond until its input ends, and prints its longest wait in ms. */
#include <poll.h>
#include <stdio.h>
#include <time.h>

static double now(void)
{
	struct timespec t;

	clock_gettime(CLOCK_MONOTONIC, &t);
	return t.tv_sec * 1e3 + t.tv_nsec / 1e6;
}

int main(void)
{
	struct pollfd input = { .fd = 0, .events = POLLIN };
	double last = now(), longest = 0;

	for (int ended = 0; !ended;) {
		ended = poll(&input, 1, 1);
		double woken = now();

		if (woken - last > longest)
			longest = woken - last;
		last = woken;
	}
	printf("%f\n", longest);
	return 0;
}
