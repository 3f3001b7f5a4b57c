/* Rank 2 frees a block twice inside MPI_Init, which reads the environment. */
#include <fcntl.h>
#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

extern char **environ;
static __thread int armed;

static void release_options(void)
{
	char *volatile options = malloc(32);
	free(options);
	free(options);
}

char *getenv(const char *name)
{
	size_t length = strlen(name);
	if (armed) {
		armed = 0;
		release_options();
	}
	for (char **entry = environ; entry && *entry; entry++)
		if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=')
			return *entry + length + 1;
	return NULL;
}

/* Hydra never ends the ranks of a node whose proxy connects after the failure. */
static void await_all_ranks(void)
{
	int started = open("started", O_WRONLY | O_CREAT | O_APPEND, 0644);
	write(started, "", 1);
	while (lseek(started, 0, SEEK_END) < atoi(getenv("PMI_SIZE")))
		usleep(2000);
}

int main(void)
{
	await_all_ranks();
	armed = atoi(getenv("PMI_RANK")) == 2;
	MPI_Init(NULL, NULL);
	MPI_Finalize();
}
