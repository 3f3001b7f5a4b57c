/*
 * Fills memory like one rank of a simulation, and crashes.
 * usage: rank set|shifted|noisy|random RANK MIB
 */
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static uint64_t state;

static uint64_t next(void) {
    uint64_t z = state += 0x9e3779b97f4a7c15u;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9u;
    z = (z ^ z >> 27) * 0x94d049bb133111ebu;
    return z ^ z >> 31;
}

static double uniform(void) { return (double)(next() >> 11) / (1ull << 53); }

int main(int argc, char **argv) {
    if (argc != 4)
        return 2;
    int rank = atoi(argv[2]);
    size_t count = ((size_t)atoi(argv[3]) << 20) / sizeof(double), quarter = count / 4;
    volatile double *memory = malloc((count + 64) * sizeof(double));

    if (!strcmp(argv[1], "random")) {
        for (size_t i = 0; i < count; i++)
            ((volatile uint64_t *)memory)[i] = next();
    } else if (!strcmp(argv[1], "noisy")) {
        for (size_t i = 0; i < count; i++)
            memory[i] = 300 + uniform();
    } else {
        /* As if an allocation before the table depended on the rank. */
        if (!strcmp(argv[1], "shifted"))
            memory += 6 * rank;
        for (size_t i = 0; i < quarter; i++) {
            memory[i] = 0;
            memory[quarter + i] = uniform();
        }
        for (size_t i = 0; i < 2 * quarter; i++)
            memory[2 * quarter + i] = sin((double)(rank * 2 * quarter + i) / 1e4);
    }
    *(volatile int *)NULL = 1;
}
