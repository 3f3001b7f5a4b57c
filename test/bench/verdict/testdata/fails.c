// Every rank fills 256 MiB with a smooth field and prints "ready". With the argument "hang", all then wait for a
// message. Otherwise rank 3 segfaults once the file "go" exists.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

__attribute__((noinline)) void pack(double *edge, double value) { *edge = value; }

int main(int argc, char **argv) {
    const size_t cells = 32 << 20;
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    double *field = malloc(cells * sizeof *field);
    for (size_t i = 0; i < cells; i++)
        field[i] = (double)(i + rank) / 3e6;
    MPI_Barrier(MPI_COMM_WORLD);
    printf("ready %d\n", getpid());
    fflush(stdout);
    if (strcmp(argv[1], "hang") != 0 && rank == 3) {
        while (access("go", F_OK) != 0)
            usleep(10000);
        pack(NULL, field[1]);
    }
    MPI_Recv(field, 1, MPI_DOUBLE, rank ^ 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Finalize();
}
