// Each rank hangs in a call of its own. A comment before the call states its true arguments.
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <unistd.h>

#define SEPARATE __attribute__((noinline))

struct grid {
	int rank, size, step, cells;
	int neighbours[4];
	MPI_Comm world, half;
	double *field, *ghosts;
};

int base_tag, master, width;

// 0: MPI_Recv receive peer=2 tag=102 count=64 type=MPI_DOUBLE comm=world
SEPARATE void halo(struct grid *g) {
	for (int side = 0; side < 4; side++)
		MPI_Recv(g->ghosts + side * g->cells, g->cells, MPI_DOUBLE, g->neighbours[side], base_tag + side, g->world, MPI_STATUS_IGNORE);
}

// 1: MPI_Ssend send peer=2 tag=21 count=32 type=MPI_FLOAT comm=half
SEPARATE void pass_on(struct grid *g) {
	MPI_Ssend(g->field, g->cells / 2, MPI_FLOAT, (g->rank + 1) % g->size, 3 * g->step, g->half);
}

// 2: MPI_Send send peer=9 tag=107 count=1048576 type=MPI_DOUBLE comm=world
SEPARATE void checkpoint(struct grid *g) {
	// A library may buffer even this much, until the receiver stops making progress.
	while (MPI_Send(g->field, width * width, MPI_DOUBLE, g->rank ^ 11, base_tag + g->step, MPI_COMM_WORLD) == MPI_SUCCESS)
		g->field[0]++;
}

// 3: MPI_Sendrecv send peer=4 tag=7 count=64 type=MPI_DOUBLE comm=world receive peer=2 tag=8 count=65 type=MPI_DOUBLE comm=world
SEPARATE void shift(struct grid *g) {
	MPI_Status status;
	int right = (g->rank + 1) % g->size, left = (g->rank + g->size - 1) % g->size;
	MPI_Sendrecv(g->field, g->cells, MPI_DOUBLE, right, g->step, g->ghosts, g->cells + 1, MPI_DOUBLE, left, g->step + 1, g->world, &status);
	g->step = status.MPI_TAG;
}

// 4: MPI_Probe receive peer=any tag=999 comm=world
SEPARATE void serve(struct grid *g) {
	for (;;) {
		MPI_Status status;
		MPI_Probe(MPI_ANY_SOURCE, 999, g->world, &status);
		MPI_Recv(g->ghosts, 1, MPI_INT, status.MPI_SOURCE, status.MPI_TAG, g->world, &status);
	}
}

// 5: MPI_Allreduce collective count=3 type=MPI_DOUBLE comm=world
SEPARATE double norm(struct grid *g) {
	double local[3] = {g->field[0], g->field[1], g->field[2]}, sum[3];
	MPI_Allreduce(local, sum, 3, MPI_DOUBLE, MPI_SUM, g->world);
	return sum[0] + sum[1] + sum[2];
}

// 6: MPI_Bcast collective root=1 count=7 type=MPI_INT comm=half
SEPARATE void settings(struct grid *g) { MPI_Bcast(g->ghosts, g->step, MPI_INT, master, g->half); }

// 7: MPI_Waitall receive peer=9 tag=202 comm=world receive peer=10 tag=203 comm=world
SEPARATE void overlap(struct grid *g) {
	MPI_Request requests[4];
	int n = 0;
	for (int side = 0; side < 4; side++)
		if (g->neighbours[side] != MPI_PROC_NULL)
			MPI_Irecv(g->ghosts + side * g->cells, g->cells, MPI_DOUBLE, g->neighbours[side], 200 + side, g->world, &requests[n++]);
	MPI_Waitall(n, requests, MPI_STATUSES_IGNORE);
}

// 8: MPI_Recv receive peer=3 tag=any count=5 type=MPI_LONG comm=half
SEPARATE void dispatch(struct grid *g, int mode) {
	int from = 0, count = 1;
	switch (mode) {
	case 0: from = getpid() & 1; break;
	case 1: count = g->cells; // falls through
	case 2: from = g->size - 1; break;
	case 3: puts("three"); // falls through
	case 4: count = width; break;
	case 6: from = master; count = 9; break;
	case 7: from = 3; count = 5; break;
	}
	MPI_Recv(g->ghosts, count, MPI_LONG, from, MPI_ANY_TAG, g->half, MPI_STATUS_IGNORE);
}

static void rest(int number) {
	(void)number;
	base_tag = master = 5; // the call was made with their old values
	for (;;)
		pause();
}

// 9: MPI_Recv receive peer=1 tag=100 count=2 type=MPI_CHAR comm=world
SEPARATE void interrupted(struct grid *g) {
	signal(SIGVTALRM, rest);
	setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_usec = 20000}, NULL);
	MPI_Recv(g->ghosts, 2, MPI_CHAR, master, base_tag, g->world, MPI_STATUS_IGNORE);
}

// 10: MPI_Sendrecv_replace receive peer=9 tag=31 count=64 type=MPI_DOUBLE comm=world
SEPARATE void edge(struct grid *g) {
	MPI_Sendrecv_replace(g->field, g->cells, MPI_DOUBLE, g->neighbours[0], 30, g->rank - 1, 31, g->world, MPI_STATUS_IGNORE);
}

// 11: MPI_Recv receive peer=0 tag=77 count=16 type=MPI_BYTE comm=world
SEPARATE void large(struct grid *g) {
#if MPI_VERSION >= 4
	MPI_Recv_c(g->ghosts, g->cells / 4, MPI_BYTE, g->rank - 11, g->rank * g->step, g->world, MPI_STATUS_IGNORE);
#else
	MPI_Recv(g->ghosts, g->cells / 4, MPI_BYTE, g->rank - 11, g->rank * g->step, g->world, MPI_STATUS_IGNORE);
#endif
}

int main(int argc, char **argv) {
	struct grid *g = calloc(1, sizeof *g);
	MPI_Init(&argc, &argv);
	g->world = MPI_COMM_WORLD;
	MPI_Comm_rank(g->world, &g->rank);
	MPI_Comm_size(g->world, &g->size);
	MPI_Comm_split(g->world, g->rank % 2, g->rank, &g->half);
	master = argc, base_tag = 100 * argc, width = 1024 * argc, g->cells = 64 * argc, g->step = 7 * argc;
	g->field = calloc(width * width, sizeof(double));
	g->ghosts = calloc(width, sizeof(double));
	for (int side = 0; side < 4; side++)
		g->neighbours[side] = side < 2 ? MPI_PROC_NULL : (g->rank + side) % g->size;
	printf("ready %d\n", getpid());
	fflush(stdout);
	switch (g->rank) {
	case 0: halo(g); break;
	case 1: pass_on(g); break;
	case 2: checkpoint(g); break;
	case 3: shift(g); break;
	case 4: serve(g); break;
	case 5: printf("%g\n", norm(g)); break;
	case 6: settings(g); break;
	case 7: overlap(g); break;
	case 8: dispatch(g, g->step); break;
	case 9: interrupted(g); break;
	case 10: edge(g); break;
	case 11: large(g); break;
	}
	printf("%d returned\n", g->rank);
	return MPI_Finalize();
}
