// A threaded MPI program in which the rank named by its argument segfaults in a worker thread.
#include <mpi.h>

#include <cstdlib>
#include <thread>

namespace grid {
void pack(double *edge, int cells) {
    for (int i = 0; i < cells; i++)
        edge[i] = i; // FAULT
}
} // namespace grid

int main(int argc, char **argv) {
    int rank, provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Barrier(MPI_COMM_WORLD);
    double edge[42];
    std::thread worker(grid::pack, rank == std::atoi(argv[1]) ? nullptr : edge, 42);
    worker.join();
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
}
