// Rank 0 waits for a message from itself, until SIGQUIT leaves a core. Any other rank sleeps.
#include <mpi.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

uint64_t handles[2]; // of the communicator and the request

int main(int argc, char **argv) {
	setenv("UCX_TLS", "self,sysv", 1);
	setenv("HWLOC_COMPONENTS", "-gl,-opencl,-pci,-linuxio", 1);
	setenv("HWLOC_PLUGINS_PATH", "/nonexistent", 1);
	setenv("OMPI_MCA_ess_singleton_isolated", "1", 1);
	setenv("OMPI_MCA_pml", "ob1", 1);
	setenv("OMPI_MCA_btl", "self", 1);
	setenv("OMPI_MCA_orte_tmpdir_base", ".", 1);
	MPI_Init(&argc, &argv);
	MPI_Comm comm;
	MPI_Request request;
	int me, data[3];
	MPI_Comm_dup(MPI_COMM_WORLD, &comm);
	MPI_Comm_rank(comm, &me);
	if (me > 0) return sleep(300);
	MPI_Irecv(data, 3, MPI_INT, 0, 17, comm, &request);
	handles[0] = (uintptr_t)comm;
	handles[1] = (uintptr_t)request;

	timer_t timer;
	signal(SIGQUIT, SIG_DFL);
	timer_create(CLOCK_THREAD_CPUTIME_ID, &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGQUIT}, &timer);
	timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 50000000}, NULL);
	return MPI_Wait(&request, MPI_STATUS_IGNORE);
}
