/* Segfaults, having filled as many MiB as its argument says with noisy doubles. */
#include <stdint.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    size_t count = ((size_t)atoi(argv[argc - 1]) << 20) / sizeof(double);
    volatile double *field = malloc(count * sizeof(double));
    uint64_t state = 1;
    for (size_t i = 0; i < count; i++) {
        state = state * 6364136223846793005u + 1442695040888963407u;
        field[i] = 300 + (double)(state >> 11) / (1ull << 53);
    }
    *(volatile int *)NULL = 1;
}
