// Rank 1 crashes while the others wait for it. With an argument, a handler
// turns its fault into an exit.
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

static void leave(int signal) { _exit(signal); }

static void *idle(void *unused) {
	for (;;) pause();
	return unused;
}

static inline __attribute__((always_inline)) void store(int *edge, int cells) {
	*edge = cells; // FAULT
}

static void pack(int *edge, int cells) {
	usleep(500000); // with a call, its locals lie above the stack pointer, where a sample begins
	store(edge, cells);
}

static void exchange(int rank) {
	int tag = 4200 + rank, cell;
	MPI_Send(&tag, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
	MPI_Recv(&cell, 1, MPI_INT, 1, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE); // WAIT
}

int main(int argc, char **argv) {
	int rank, tag;
	pthread_t thread;
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	pthread_create(&thread, 0, idle, 0);
	if (argc > 1) signal(SIGSEGV, leave);
	if (rank != 1) exchange(rank);
	MPI_Recv(&tag, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	pack(0, 42);
	return MPI_Finalize();
}
