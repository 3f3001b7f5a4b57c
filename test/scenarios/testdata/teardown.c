/* A library whose clean-up runs inside MPI_Finalize. Like MPICH's own, its
 * assertion reports in words and the crash comes after it. */
#include <mpi.h>
#include <stdio.h>

static int drain_queue(MPI_Comm comm, int key, void *queue, void *state)
{
	if (queue == NULL)
		fprintf(stderr, "Assertion failed in file %s at line %d: queue != NULL\n", __FILE__, __LINE__);
	return *(int *)queue;
}

void attach_queue(void)
{
	int key;
	MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, drain_queue, &key, NULL);
	MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
}
