/* Usage: faults FAULT RANK. That rank fails while the others wait in MPI. */
#define _GNU_SOURCE
#include <assert.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>

#include "ranks.h"

static void write_through_null(void)
{
	*nowhere = 1; /* FAULT write_through_null */
}

static void *fault_in_worker(void *unused)
{
	*nowhere = 2; /* FAULT fault_in_worker */
	return unused;
}

static void join_worker(void)
{
	pthread_t worker;
	pthread_create(&worker, NULL, fault_in_worker, NULL);
	pthread_join(worker, NULL);
}

static void call_through_null(void)
{
	void (*volatile callback)(void) = NULL;
	callback(); /* FAULT call_through_null */
}

static void write_past_file_end(void)
{
	char *page = mmap(NULL, 4096, PROT_WRITE, MAP_SHARED, memfd_create("empty", 0), 0);
	*page = 1; /* FAULT write_past_file_end */
}

static void divide_by_zero(void)
{
	volatile int zero = 0;
	zero = size / zero; /* FAULT divide_by_zero */
}

static void run_illegal_instruction(void)
{
	__builtin_trap(); /* FAULT run_illegal_instruction */
}

static void fail_assertion(void)
{
	int cells = -1;
	assert(cells > 0); /* FAULT fail_assertion */
}

static void free_twice(void)
{
	void *volatile block = malloc(40);
	free(block);
	free(block); /* FAULT free_twice */
}

static void recurse_for_ever(void)
{
	volatile char frame[512];
	frame[0] = 1;
	if (frame[0])
		recurse_for_ever();
}

static void abort_from_handler(int number) { FATAL(MPI_Abort(MPI_COMM_WORLD, 48 + number)); }

/* As PETSc does. */
static void fault_and_abort(void)
{
	signal(SIGSEGV, abort_from_handler);
	write_through_null();
}

static void exit_from_handler(int number) { exit(163 + number); }

/* As Intel's Fortran runtime does. */
static void fault_and_exit(void)
{
	signal(SIGSEGV, exit_from_handler);
	write_through_null();
}

static void abort_with_1(void)
{
	FATAL(MPI_Abort(MPI_COMM_WORLD, 1)); /* FAULT abort_with_1 */
}

static void abort_with_0(void)
{
	FATAL(MPI_Abort(MPI_COMM_WORLD, 0)); /* FAULT abort_with_0 */
}

static void send_to_missing_rank(void)
{
	FATAL(MPI_Send(&rank, 1, MPI_INT, size, 0, MPI_COMM_WORLD)); /* FAULT send_to_missing_rank */
}

static void exit_with_0(void)
{
	exit(0); /* FAULT exit_with_0 */
}

static void exit_with_3(void)
{
	exit(3); /* FAULT exit_with_3 */
}

static int fault_in_callback(MPI_Comm comm, int key, void *value, void *state)
{
	return *nowhere; /* FAULT fault_in_callback */
}

/* The standard has MPI_Finalize begin by deleting MPI_COMM_SELF's attributes. */
static void fault_in_finalize(void)
{
	int key;
	MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, fault_in_callback, &key, NULL);
	MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
	MPI_Finalize();
}

/* Stops at a size that harms no machine, should there be no limit. */
static void eat_memory(void)
{
	for (int mebibytes = 0; mebibytes < 2048; mebibytes++)
		memset(malloc(1 << 20), 1, 1 << 20); /* FAULT eat_memory */
}

static const struct {
	const char *name;
	void (*commit)(void);
} faults[] = {
	{"segv", write_through_null},
	{"thread", join_worker},
	{"null-call", call_through_null},
	{"bus", write_past_file_end},
	{"fpe", divide_by_zero},
	{"ill", run_illegal_instruction},
	{"assert", fail_assertion},
	{"double-free", free_twice},
	{"recursion", recurse_for_ever},
	{"handler-abort", fault_and_abort},
	{"handler-exit", fault_and_exit},
	{"abort-1", abort_with_1},
	{"abort-0", abort_with_0},
	{"mpi-error", send_to_missing_rank},
	{"exit-0", exit_with_0},
	{"exit-3", exit_with_3},
	{"finalize", fault_in_finalize},
	{"oom", eat_memory},
};

int main(int argc, char **argv)
{
	start(&argc, &argv);
	single_out(atoi(argv[2]));
	for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
		if (strcmp(argv[1], faults[i].name) == 0)
			faults[i].commit();
	fprintf(stderr, "%s did not end the rank\n", argv[1]);
	return 99;
}
