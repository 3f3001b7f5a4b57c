/* Faults below functions that keep frame pointers, with stale return addresses in their variables. */
#include <alloca.h>
#include <stdio.h>
#include <stdlib.h>

#define APART __attribute__((noinline, noclone))

APART static int earlier(int depth) { return depth ? earlier(depth - 1) + printf("%s", "") : 0; }

APART static int inner(volatile int *null) { return *null; }

APART static int growing(int size) {
    volatile char *scratch = alloca(size);
    scratch[0] = 0;
    return inner(NULL) + scratch[0];
}

APART static int outer(int size) {
    volatile char unused[900];
    unused[0] = 0;
    return growing(size) + unused[0];
}

int main(int argc, char **argv) {
    int (*volatile indirect)(int) = outer;
    return earlier(200) + indirect(500 * argc) + !argv;
}
