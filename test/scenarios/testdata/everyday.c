// Fails as its argument says, without MPI.
#define _GNU_SOURCE
#include <fenv.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void fill(int *cells, int count) {
	for (int i = 0; i <= count; i++)
		cells[i] = i; // one too many
}

static double ratio(volatile double a, volatile double b) {
	feenableexcept(FE_DIVBYZERO | FE_INVALID | FE_OVERFLOW);
	return a / b; // the trap
}

int main(int argc, char **argv) {
	const char *how = argc > 1 ? argv[1] : "";
	if (strcmp(how, "overrun") == 0) {
		int *cells = malloc(8 * sizeof *cells);
		fill(cells, 8);
		free(cells);
	} else if (strcmp(how, "divide") == 0) {
		return ratio(atof(argv[2]), atof(argv[3])) > 0;
	} else {
		fprintf(stderr, "the mesh has no cells\n");
		exit(3); // gives up
	}
	return 0;
}
