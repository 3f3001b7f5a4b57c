// Rank 2 fails in the way that the argument names, once the others have left MPI.
// One that sent to it after its death would abort, and the launcher might then print
// nothing of the cause.
#include <cassert>
#include <cstdlib>
#include <fstream>
#include <mpi.h>
#include <stdexcept>
#include <string>
#include <unistd.h>

int main(int argc, char **argv) {
	MPI_Init(&argc, &argv);
	int rank, data[2] = {};
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	std::string how = argv[1];
	MPI_Barrier(MPI_COMM_WORLD);
	if (rank == 2) {
		for (const char *other : {"0", "1", "3"})
			for (int unused; access(other, F_OK); usleep(2000))
				MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &unused, MPI_STATUS_IGNORE);
		if (how == "segv") *(volatile int *)nullptr = 1;
		if (how == "assert") assert(rank != 2);
		if (how == "throw") throw std::out_of_range("no such cell");
		if (how == "abort") MPI_Abort(MPI_COMM_WORLD, 3);
		if (how == "error") MPI_Send(data, 2, MPI_INT, 99, 0, MPI_COMM_WORLD);
		if (how == "exit") exit(5);
		if (how == "free") {
			void *volatile block = malloc(24);
			free(block);
			free(block);
		}
	} else {
		std::ofstream{std::to_string(rank)};
	}
	for (;;)
		pause();
}
