/* Sums over all ranks until the file "stop" exists. The rank that the argument
 * names leaves the others waiting. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void wait_for_nobody(void) {
    MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* ODD */
}

int main(int argc, char **argv) {
    int rank, size, stop = 0;
    long wrong = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (long step = 0; !stop; step++) {
        long mine[2] = {step, access("stop", F_OK) == 0}, sum[2];
        if (step == 1) {
            printf("rank %d is going\n", rank);
            fflush(stdout);
            if (rank == atoi(argv[1]))
                wait_for_nobody();
        }
        MPI_Allreduce(mine, sum, 2, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
        wrong += sum[0] != step * size;
        stop = sum[1] > 0;
    }
    printf("rank %d had %ld wrong sums\n", rank, wrong);
    MPI_Finalize();
}
