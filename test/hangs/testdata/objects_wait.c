// Each rank waits for two messages that nobody sends. objects_wait.f90 and objects_wait.py do the same.
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv) {
	int me, a[3];
	double b[5];
	MPI_Comm half;
	MPI_Request requests[3] = {MPI_REQUEST_NULL};
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &me);
	MPI_Comm_split(MPI_COMM_WORLD, me % 2, -me, &half);
	MPI_Irecv(a, 3, MPI_INT, (me + 1) % 4, 10 + me, MPI_COMM_WORLD, &requests[1]);
	MPI_Irecv(b, 5, MPI_DOUBLE, me / 2, 20 + me, half, &requests[2]);
	printf("waiting %d\n", getpid());
	fflush(stdout);
	MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
	return MPI_Finalize();
}
