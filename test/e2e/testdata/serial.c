/* Segfaults, having filled as many MiB as its argument says. */
#include <stdlib.h>
#include <string.h>

static void store(volatile int *place) {
    *place = 1; /* FAULT */
}

int main(int argc, char **argv) {
    size_t size = argc > 1 ? (size_t)atoi(argv[1]) << 20 : 1;
    memset(malloc(size), 7, size);
    store(NULL);
}
