/* Usage: trouble FAULT RANK. That rank gets into trouble while the others wait. */
#include <dlfcn.h>
#include <fcntl.h>
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef WITH_TIDE
int tide(void);
#endif

static int *volatile nowhere;

static void crash(void)
{
	*nowhere = 1;
}

static int recurse(int depth)
{
	volatile char frame[100] = {depth};
	return recurse(depth + 1) + frame[0];
}

/* With no variables, the fault is in a push, which leaves the stack pointer in the stack. */
static void descend(void)
{
	descend();
}

static void *recurse_in_thread(void *unused)
{
	return (void *)(long)recurse(0);
}

static void fill_shm(void)
{
	size_t size = 64 << 20;
	int fd = shm_open("/window", O_RDWR | O_CREAT, 0600);
	shm_unlink("/window"); /* so that nothing is left for the epilog to see */
	if (ftruncate(fd, size) == 0)
		memset(mmap(NULL, size, PROT_WRITE, MAP_SHARED, fd, 0), 1, size);
}

/* libibverbs checks the limit whether or not there is an adapter. */
static void register_memory(void)
{
	void *(*list_devices)(int *) = dlsym(dlopen("libibverbs.so.1", RTLD_NOW), "ibv_get_device_list");
	list_devices(NULL);
	if (mlock(malloc(1 << 20), 1 << 20) != 0)
		MPI_Abort(MPI_COMM_WORLD, 1);
}

static void say(const char *text)
{
	puts(text);
	fflush(stdout);
}

int main(int argc, char **argv)
{
	int rank, size, sum;
	pthread_t thread;
	if (strcmp(argv[1], "no-init") == 0)
		return 0;
#ifdef WITH_TIDE
	tide();
#endif
	say("starting");
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	printf("rank %d of %d\n", rank, size);
	MPI_Barrier(MPI_COMM_WORLD);
	const char *fault = rank == atoi(argv[2]) ? argv[1] : "";
	if (strcmp(fault, "crash") == 0)
		crash();
	if (strcmp(fault, "recurse") == 0)
		recurse(0);
	if (strcmp(fault, "descend") == 0)
		descend();
	if (strcmp(fault, "thread") == 0 && pthread_create(&thread, NULL, recurse_in_thread, NULL) == 0)
		pthread_join(thread, NULL);
	if (strcmp(fault, "shm") == 0)
		fill_shm();
	if (strcmp(fault, "memlock") == 0)
		register_memory();
	if (strcmp(fault, "instruction") == 0)
		__asm__(".byte 0x8f, 0xe9, 0x78, 0x81, 0xc0"); /* AMD's XOP, which no CPU since 2017 has */
	say("waiting");
	if (strcmp(fault, "skip") == 0)
		MPI_Barrier(MPI_COMM_WORLD);
	MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
	MPI_Finalize();
}
