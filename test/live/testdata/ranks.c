/*
 * Ranks that do what the argument says:
 *   deadlock  each of the first two receives from the other
 *   slow      the last waits for the file "release", while the others wait for it
 *   turns     the first two take turns at making each other wait, until that file exists
 *   crash     the last segfaults, while the others wait for it
 */
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static int released(void) { return !access("release", F_OK); }

static void receive(int *value, int from) { MPI_Recv(value, 1, MPI_INT, from, 17, MPI_COMM_WORLD, MPI_STATUS_IGNORE); }

static void store(volatile int *place) { *place = 1; }

int main(int argc, char **argv) {
    int rank, size, done = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) {
        puts("started");
        fflush(stdout);
    }
    if (!strcmp(argv[1], "deadlock") && rank < 2)
        receive(&done, 1 - rank);
    while (!strcmp(argv[1], "slow") && rank == size - 1 && !released())
        usleep(50000);
    for (int turn = 0; !strcmp(argv[1], "turns") && !done; turn = 1 - turn) {
        if (turn == rank) {
            usleep(2500000);
            done = released();
            MPI_Send(&done, 1, MPI_INT, 1 - rank, 17, MPI_COMM_WORLD);
        } else {
            receive(&done, 1 - rank);
        }
    }
    if (!strcmp(argv[1], "crash") && rank == size - 1)
        store(NULL);
    else if (!strcmp(argv[1], "crash"))
        receive(&done, size - 1);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
}
