/*
 * Ranks that do what the argument says:
 *   deadlock  each of the first two receives from the other
 *   slow      the last waits for the file "release", while the others wait for it
 *   crash     the last segfaults, while the others wait for it
 *   leave     the last exits with 0, while the others wait for it
 */
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void receive(int *value, int from) { MPI_Recv(value, 1, MPI_INT, from, 17, MPI_COMM_WORLD, MPI_STATUS_IGNORE); }

static void store(volatile int *place) { *place = 1; }

int main(int argc, char **argv) {
    int rank, size, value = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) {
        puts("started");
        fflush(stdout);
    }
    if (!strcmp(argv[1], "deadlock") && rank < 2)
        receive(&value, 1 - rank);
    while (!strcmp(argv[1], "slow") && rank == size - 1 && access("release", F_OK))
        usleep(50000);
    if (!strcmp(argv[1], "crash") && rank == size - 1)
        store(NULL);
    else if (!strcmp(argv[1], "leave") && rank == size - 1)
        _exit(0);
    else if (!strcmp(argv[1], "crash") || !strcmp(argv[1], "leave"))
        receive(&value, size - 1);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
}
