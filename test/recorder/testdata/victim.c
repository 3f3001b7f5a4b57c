/* Ends in the way that its first argument names. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "visits.h"

static pthread_barrier_t started;
static sigjmp_buf recovery;

static void idle(void)
{
	for (;;)
		pause();
}

static void *worker(void *unused)
{
	pthread_barrier_wait(&started);
	idle();
	return unused;
}

static void start_workers(int count)
{
	pthread_t thread;

	pthread_barrier_init(&started, NULL, count + 1);
	while (count--)
		pthread_create(&thread, NULL, worker, NULL);
	pthread_barrier_wait(&started);
}

static void *fault(void *address)
{
	*(volatile int *)address = 1;
	return NULL;
}

static int recurse(volatile char *above)
{
	volatile char room[1024] = { above[0] };

	return recurse(room) + room[1];
}

static void leave(int sig) { exit(100 + sig); }
static void recover(int sig) { siglongjmp(recovery, sig); }
static void ignore(int sig) { (void)sig; }

static void linger(int sig)
{
	await_visits(3); /* one of them is for this fault */
	_exit(sig);
}

static void survive_faults(int count)
{
	signal(SIGSEGV, recover);
	while (count--)
		if (!sigsetjmp(recovery, 1))
			fault(NULL);
	signal(SIGSEGV, SIG_DFL);
}

/* Ranks of four threads, which die by one kill once all have started and a line has been read. */
static void burst(int ranks)
{
	int ready[2];
	pid_t group = 0;
	char byte = 0;

	if (pipe(ready))
		exit(1);
	for (int i = 0; i < ranks; i++) {
		pid_t pid = fork();

		if (pid < 0)
			exit(1);
		if (!pid) {
			start_workers(3);
			if (write(ready[1], &byte, 1) == 1)
				idle();
		}
		group = group ? group : pid;
		setpgid(pid, group);
	}
	while (ranks-- && read(ready[0], &byte, 1) == 1)
		;
	puts("all have started");
	fflush(stdout);
	getchar();
	kill(-group, SIGKILL);
	while (wait(NULL) > 0)
		;
}

/* Of each ten, one fails and one is killed; one in a thousand faults. */
static void swarm(int count)
{
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
	for (int i = 0; i < count; i++) {
		if (!fork()) {
			if (i % 1000 == 999)
				fault(NULL);
			if (i % 10 == 1)
				raise(SIGKILL);
			_exit(i % 10 == 2);
		}
		wait(NULL);
	}
}

/* Under so much stack that no sample has the environment, rank 0 waits and rank 1 then faults. */
static void deep(void)
{
	volatile char room[128 << 10];

	memset((char *)room, 1, sizeof(room));
	if (!strcmp(getenv("PMI_RANK"), "0")) {
		fclose(fopen("waits", "w"));
		idle();
	}
	while (access("waits", F_OK))
		usleep(1000);
	fault(NULL);
}

static void hog(size_t mib)
{
	while (mib--)
		memset(malloc(1 << 20), 1, 1 << 20);
}

int main(int argc, char **argv)
{
	const char *how = argv[1];
	int number = argc > 2 ? atoi(argv[2]) : 0;
	pthread_t thread;

	/*
	 * The tests know a process by its arguments. The kernel leaves a random gap
	 * below them, and a sample stops there if a page of it is untouched.
	 */
	for (volatile char *gap = (char *)argv; gap < argv[0]; gap += 1024)
		*gap = *gap;

	if (!strcmp(how, "fault")) {
		start_workers(2);
		pthread_create(&thread, NULL, fault, NULL);
		idle();
	} else if (!strcmp(how, "exit")) {
		start_workers(2);
		exit(number);
	} else if (!strcmp(how, "handle")) {
		signal(number, leave);
		if (number == SIGSEGV)
			fault(NULL);
		raise(number);
	} else if (!strcmp(how, "survive")) {
		survive_faults(number);
		if (argc > 3)
			fault(NULL);
	} else if (!strcmp(how, "routine")) {
		int routine[] = { SIGALRM, SIGPROF, SIGURG, SIGCHLD, SIGUSR1, SIGWINCH };

		for (size_t i = 0; i < sizeof(routine) / sizeof(*routine); i++) {
			signal(routine[i], ignore);
			raise(routine[i]);
		}
		return 5;
	} else if (!strcmp(how, "overflow")) {
		sigaltstack(&(stack_t){ .ss_sp = malloc(1 << 16), .ss_size = 1 << 16 }, NULL);
		sigaction(SIGSEGV, &(struct sigaction){ .sa_handler = linger, .sa_flags = SA_ONSTACK }, NULL);
		recurse(argv[0]);
#ifndef STATIC
	} else if (!strcmp(how, "dlopen")) {
		if (!dlopen("libm.so.6", RTLD_NOW) || !fork())
			return 6;
		wait(NULL);
#endif
	} else if (!strcmp(how, "secretive")) {
		prctl(PR_SET_DUMPABLE, 0);
		if (!fork())
			fault(NULL);
		wait(NULL);
		return 1;
	} else if (!strcmp(how, "burst")) {
		burst(number);
	} else if (!strcmp(how, "swarm")) {
		swarm(number);
	} else if (!strcmp(how, "deep")) {
		deep();
	} else if (!strcmp(how, "hog")) {
		hog(number);
	} else if (!strcmp(how, "idle")) {
		hog(number);
		if (number)
			await_visits(2);
		printf("pid %d idles\n", getpid());
		fflush(stdout);
		idle();
	}
	return 0;
}
