/* A program for a sanitizer, with a thread that outlives main. Its argument says what it does wrong. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#ifdef RANK
#include <mpi.h>
#endif

static void *idle(void *unused) {
    for (;;)
        pause();
    return unused;
}

static void lose(void) {
    for (int i = 0; i < 100; i++)
        *(volatile char *)malloc(24) = 1;
}

static void overflow(void) { ((volatile char *)malloc(8))[8] = 1; }

static void hang(void) { idle(NULL); }

int main(int argc, char **argv) {
    pthread_t thread;
#ifdef RANK
    MPI_Init(&argc, &argv);
    MPI_Finalize();
#endif
    pthread_create(&thread, NULL, idle, NULL);
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "busy") == 0)
            for (int calls = 0; calls < 100000; calls++)
                getppid();
        if (strcmp(argv[i], "leak") == 0)
            lose();
        if (strcmp(argv[i], "overflow") == 0)
            overflow();
        if (strcmp(argv[i], "hang") == 0)
            hang();
    }
    printf("the result\n");
    return 0;
}
