/* Rank 2 frees a block twice inside MPI_Init, which reads the environment. */
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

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

int main(void)
{
	armed = atoi(getenv("PMI_RANK")) == 2;
	MPI_Init(NULL, NULL);
	MPI_Finalize();
}
