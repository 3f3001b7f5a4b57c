/*
 * crash NOISE_MIB [UNTOUCHED_GIB]: segfaults with that much memory. If there is
 * a file "barrier", it first waits there for the step's other tasks.
 */
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static void store(volatile int *place) {
    *place = 1;
}

int main(int argc, char **argv) {
    size_t words = (size_t)atoi(argv[1]) << 17;
    uint64_t *noise = malloc(words * 8), x = getpid();
    for (size_t i = 0; i < words; i++) {
        x ^= x << 13, x ^= x >> 7, x ^= x << 17;
        noise[i] = x;
    }
    if (argc > 2)
        *(char *)mmap(NULL, (size_t)atoi(argv[2]) << 30, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0) = 1;
    int barrier = open("barrier", O_WRONLY | O_APPEND);
    if (barrier >= 0 && write(barrier, "", 1) == 1)
        while (lseek(barrier, 0, SEEK_END) < atoi(getenv("SLURM_NTASKS")))
            usleep(50000);
    store(NULL);
}
