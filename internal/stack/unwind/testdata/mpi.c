/* Faults under the handler that the MPI library installs: in the program, or
   with an argument inside the library. */
#include <mpi.h>

int *volatile wild = (int *)0x1230;

__attribute__((noinline)) static void store(void) { *wild = 1; }

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  if (argc > 1) MPI_Comm_rank(MPI_COMM_WORLD, wild);
  store();
  return MPI_Finalize();
}
