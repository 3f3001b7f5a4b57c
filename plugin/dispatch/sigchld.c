/*
 * Since 25.05, slurmstepd blocks SIGCHLD in every thread and reads it from a
 * signalfd. Go unblocks it in each thread that runs Go, where it would be
 * discarded, and a step under --wait-for-children would miss a task's failure.
 */
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <ucontext.h>
#include <unistd.h>

#include "dispatch.h"

static pid_t stepd; /* 0 unless it blocks the signal */

/* Only Go's threads get here, and each once: it returns with the signal blocked. */
static void pass_on(int sig, siginfo_t *info, void *context)
{
	(void)info;
	if (getpid() != stepd)
		return;
	sigaddset(&((ucontext_t *)context)->uc_sigmask, sig);
	kill(stepd, sig);
}

/* A task unblocks the signal, and runs its prologs before exec resets the handler. */
static void forget(void)
{
	signal(SIGCHLD, SIG_DFL);
}

void sigchld_guard(void)
{
	struct sigaction before, action = {.sa_sigaction = pass_on, .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};
	sigset_t blocked;

	if (pthread_sigmask(SIG_BLOCK, NULL, &blocked) || sigismember(&blocked, SIGCHLD) != 1 ||
	    sigaction(SIGCHLD, NULL, &before) || before.sa_handler != SIG_DFL || pthread_atfork(NULL, NULL, forget))
		return;
	stepd = getpid();
	sigaction(SIGCHLD, &action, NULL);
}

void sigchld_block_again(void)
{
	sigset_t set;

	if (!stepd)
		return;
	sigemptyset(&set);
	sigaddset(&set, SIGCHLD);
	pthread_sigmask(SIG_BLOCK, &set, NULL);
}
