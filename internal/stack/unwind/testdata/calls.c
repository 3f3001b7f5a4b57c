/* A thread faults under inlined calls, a callback from libc and a frame of
   variable size, while the others wait. */
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define INLINE static inline __attribute__((always_inline))
#define CALLED __attribute__((noinline))

static pthread_barrier_t started;
int *volatile nowhere;
volatile int sink;

INLINE void store(int value) { *nowhere = value; }

INLINE void pack(int value) {
  store(value + 1);
  sink++;
}

CALLED static int compare(const void *a, const void *b) {
  pack(*(const int *)a);
  return *(const int *)a - *(const int *)b;
}

/* Realigning such a frame makes the compiler describe it with expressions. */
CALLED static void sort(int n) {
  _Alignas(64) int aligned[4] = {4, 3, 2, n};
  int values[n];
  memcpy(values, aligned, sizeof aligned);
  qsort(aligned, 4, sizeof(int), compare);
  qsort(values, 4, sizeof(int), compare);
  sink = values[0];
}

/* Each of the other threads leaves its stat file here, just before it waits. */
static volatile int stats[2];

CALLED static void await_sleep(volatile int *stat) {
  char text[512] = "";
  while (!strstr(text, ") S ")) {
    usleep(1000);
    if (*stat && pread(*stat, text, sizeof text - 1, 0) < 0) _exit(98);
  }
}

CALLED static void *idle(void *unused) {
  pthread_barrier_wait(&started);
  stats[0] = open("/proc/thread-self/stat", O_RDONLY);
  for (;;) pause();
  return unused;
}

CALLED static void *work(void *unused) {
  pthread_barrier_wait(&started);
  await_sleep(&stats[0]);
  await_sleep(&stats[1]);
  sort(4 + sink);
  sink++;
  return unused;
}

int main(void) {
  pthread_t idler, worker;
  pthread_barrier_init(&started, NULL, 3);
  pthread_create(&idler, NULL, idle, NULL);
  pthread_create(&worker, NULL, work, NULL);
  pthread_barrier_wait(&started);
  stats[1] = open("/proc/thread-self/stat", O_RDONLY);
  pthread_join(worker, NULL);
  return sink;
}
