// A library that crashes, under a handler that aborts.
#include <signal.h>
#include <stdlib.h>

static void give_up(int signal) { abort(); }

static inline __attribute__((always_inline)) void report(int signal) { give_up(signal); }

static void handle(int signal) { report(signal); }

void enter(int depth) {
	signal(SIGSEGV, handle);
	*(volatile int *)0 = depth; // FAULT
}
