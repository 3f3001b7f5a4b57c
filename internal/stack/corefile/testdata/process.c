/* Edits its environment and arguments in the usual ways, then faults in a second thread. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void *work(void *address) {
  *(volatile int *)address = 1;
  return NULL;
}

int main(int argc, char **argv) {
  pthread_t worker;
  if (getenv("CUT")) strtok(getenv("CUT"), ":");
  unsetenv("REMOVED");
  setenv("CHANGED", "later", 1);
  putenv("ADDED=later");
  while (getopt(argc, argv, "v") != -1) continue;
  pthread_create(&worker, NULL, work, (void *)0x1230);
  return pthread_join(worker, NULL);
}
