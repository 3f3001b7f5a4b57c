/* An MPI program with a large heap, a shared mapping and threads, one of which crashes. */
#include <dlfcn.h>
#include <link.h>
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { THREADS = 4, BULK = 32 << 20 };
static _Atomic int started;
static const char *mode;
int global, *table;
__thread long own;

static void give_up(int signal) { abort(); }

static int descend(int depth) {
    volatile char frame[64 << 10];
    frame[0] = 1;
    if (depth != 0)
        return descend(depth - 1) + frame[0];
    return *(volatile int *)NULL;
}

static void *work(void *number) {
    own = 700 + (long)number;
    started++;
    /* The overflow runs through the other threads' stacks, so they must never use them again. */
    if (number)
        for (;;)
            ;
    while (started <= THREADS)
        usleep(1000);
    if (!strcmp(mode, "handler")) {
        sigaltstack(&(stack_t){.ss_sp = malloc(65536), .ss_size = 65536}, NULL);
        sigaction(SIGSEGV, &(struct sigaction){.sa_handler = give_up, .sa_flags = SA_ONSTACK}, NULL);
    }
    descend(strcmp(mode, "overflow") ? 20 : -1);
    return NULL;
}

/* The loader's table of TLS modules lies deep in a large mapping only in some runs. This one always does. */
static void give_loader_a_table(void) {
    table = (int *)calloc(BULK, 1) + BULK / 8;
    *table = 815;
    ((struct r_debug *)dlsym(RTLD_DEFAULT, "_r_debug"))->r_brk = (ElfW(Addr))table;
}

int main(int argc, char **argv) {
    int level;
    pthread_t thread;
    for (int i = 0; i < BULK / 4096; i++)
        memset(malloc(4096), 1, 4096); /* the libraries that MPI opens are listed behind this */
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
    signal(SIGSEGV, SIG_DFL);
    signal(SIGABRT, SIG_DFL);
    mode = argv[1];
    global = 4711;
    give_loader_a_table();
    memset(mmap(NULL, BULK, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0), 2, BULK);
    for (long i = 0; i < THREADS; i++)
        pthread_create(&thread, NULL, work, (void *)i);
    started++;
    MPI_Recv(&level, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}
