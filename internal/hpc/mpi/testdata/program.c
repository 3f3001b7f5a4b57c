#include <mpi.h>

int main(int argc, char **argv)
{
	MPI_Init(&argc, &argv);
#ifdef ASK_VERSION
	char version[MPI_MAX_LIBRARY_VERSION_STRING];
	MPI_Get_library_version(version, &argc);
#endif
	return MPI_Finalize();
}
