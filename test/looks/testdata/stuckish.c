/* Jobs that look stuck and are not, and one that is. Each runs until the file "stop" exists, and
 * then prints a result that does not depend on how long that took. */
#include <errno.h>
#include <fcntl.h>
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

static int rank, size, value;
static long faults;

static int stopped(void) { return access("stop", F_OK) == 0; }
static void receive(int from) { MPI_Recv(&value, 1, MPI_INT, from, 17, MPI_COMM_WORLD, MPI_STATUS_IGNORE); }
static void send(int to) { MPI_Send(&value, 1, MPI_INT, to, 17, MPI_COMM_WORLD); }

/* Both ranks are nearly always in MPI_Recv, and no frame holds a counter. */
static void ping_pong(void) {
    static long rounds;
    for (value = 0; !value && rank < 2;) {
        if (rank == 0) {
            value = ++rounds % 16 == 0 && stopped();
            send(1);
            receive(1);
        } else {
            receive(0);
            send(0);
        }
    }
}

static void counted_ping_pong(void) {
    for (volatile long round = 0;; round++) {
        if (rank == 0)
            send(1);
        receive(1 - rank);
        if (rank == 1)
            send(0);
    }
}

static void compute(void) {
    for (volatile double x = 0; !stopped();)
        for (int i = 0; i < 10000000; i++)
            x += i;
}

/* A signal or a tracer would make epoll_wait fail. */
static void nap(void) {
    struct epoll_event event;
    for (int fd = epoll_create1(0); !stopped();)
        faults += epoll_wait(fd, &event, 1, 500) < 0;
}

static void read_pipe(void) { close(open("pipe", O_RDONLY)); }

static void *send_later(void *unused) {
    nap();
    send(1);
    return unused;
}

/* The main threads wait for each other, and another thread will release them. */
static void threaded(void) {
    pthread_t thread;
    if (rank == 0) {
        pthread_create(&thread, NULL, send_later, NULL);
        receive(1);
        pthread_join(thread, NULL);
    } else if (rank == 1) {
        receive(0);
        send(0);
    }
}

static void poll_for(int from) {
    MPI_Request request;
    MPI_Irecv(&value, 1, MPI_INT, from, 17, MPI_COMM_WORLD, &request);
    for (int done = 0; !done; usleep(1000)) {
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        if (!done && stopped()) {
            send(from);
            MPI_Wait(&request, MPI_STATUS_IGNORE);
            return;
        }
    }
}

int main(int argc, char **argv) {
    int threads, sum;
    MPI_Init_thread(&argc, &argv, strcmp(argv[1], "threaded") ? MPI_THREAD_SINGLE : MPI_THREAD_MULTIPLE, &threads);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Barrier(MPI_COMM_WORLD);
    printf("rank %d is pid %d\n", rank, getpid());
    fflush(stdout);
    const char *mode = argv[1];
    int last = rank == size - 1;
    if (!strcmp(mode, "deadlock"))
        receive(rank ^ 1);
    if (!strcmp(mode, "ping-pong"))
        ping_pong();
    if (!strcmp(mode, "counted"))
        counted_ping_pong();
    if (!strcmp(mode, "compute") && last)
        compute();
    if (!strcmp(mode, "sleep") && last)
        nap();
    if (!strcmp(mode, "file") && last)
        read_pipe();
    if (!strcmp(mode, "threaded"))
        threaded();
    if (!strcmp(mode, "poll") && rank == 0)
        poll_for(1);
    if (!strcmp(mode, "poll") && rank == 1) {
        receive(0);
        send(0);
    }
    if (!strcmp(mode, "any-source")) {
        if (rank == 0) {
            receive(MPI_ANY_SOURCE);
            send(1);
        } else if (last) {
            nap();
            send(0);
        } else if (rank == 1)
            receive(0);
    }
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    printf("rank %d ends with %d and %ld faults\n", rank, sum, faults);
    MPI_Finalize();
    if (!strcmp(mode, "after-finalize") && last)
        read_pipe();
}
