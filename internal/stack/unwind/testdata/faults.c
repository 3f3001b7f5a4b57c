/* faults HANDLER FAULT: dies of FAULT, which HANDLER catches and raises again. */
#define _GNU_SOURCE
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#define CALLED __attribute__((noinline))

volatile int sink;
int *volatile wild = (int *)0x1230;
void (*volatile function)(void);
static sigjmp_buf recovery;

CALLED static void reraise(int number) {
  signal(number, SIG_DFL);
  raise(number);
  sink++;
}

CALLED static void informed(int number, siginfo_t *info, void *context) {
  reraise(number);
  sink++;
}

CALLED static void nested(int number, siginfo_t *info, void *context) {
  struct sigaction action = {.sa_sigaction = informed, .sa_flags = SA_SIGINFO | SA_NODEFER};
  sigaction(SIGSEGV, &action, NULL);
  wild[0x1000] = 1;
}

static void survive(int number) { siglongjmp(recovery, 1); }

CALLED static void give_up(int number) { abort(); }

CALLED static void store(void) { *wild = 1; }

CALLED static void spin(void) {
  for (;;) sink++;
}

CALLED static int recurse(int depth) {
  volatile char pad[32];
  pad[0] = depth;
  return sink < 0 ? 0 : recurse(depth + 1) + pad[0];
}

CALLED static void provoke(const char *fault) {
  if (!strcmp(fault, "store")) store();
  if (!strcmp(fault, "null-call")) function();
  if (!strcmp(fault, "wild-call")) (function = (void (*)(void))wild)();
  if (!strcmp(fault, "data-call")) (function = (void (*)(void))recovery)();
  if (!strcmp(fault, "divide")) sink = (sink + 7) / sink;
  if (!strcmp(fault, "illegal")) __builtin_trap();
  if (!strcmp(fault, "sent")) kill(getpid(), SIGSEGV);
  if (!strcmp(fault, "overflow")) sink = recurse(0);
  if (!strcmp(fault, "vdso")) clock_gettime(CLOCK_MONOTONIC_COARSE, (struct timespec *)wild);
  if (!strcmp(fault, "bus")) {
    wild = mmap((void *)0x10000000, 4096, PROT_WRITE, MAP_SHARED | MAP_FIXED, memfd_create("empty", 0), 0);
    store();
  }
  if (!strcmp(fault, "alarm")) { /* after a fault that was survived */
    signal(SIGSEGV, survive);
    if (!sigsetjmp(recovery, 1)) store();
    signal(SIGALRM, give_up);
    ualarm(50000, 0);
    spin();
  }
  sink++;
}

int main(int argc, char **argv) {
  static stack_t spare = {.ss_size = 1 << 18};
  struct sigaction action = {.sa_flags = SA_NODEFER | SA_ONSTACK};
  spare.ss_sp = malloc(spare.ss_size);
  if (!strcmp(argv[2], "overflow") || !strcmp(argv[1], "blocked-aside")) sigaltstack(&spare, NULL);
  if (!strcmp(argv[1], "plain")) action.sa_handler = reraise;
  if (!strcmp(argv[1], "siginfo")) action.sa_sigaction = informed, action.sa_flags |= SA_SIGINFO;
  if (!strcmp(argv[1], "nested")) action.sa_sigaction = nested, action.sa_flags |= SA_SIGINFO;
  if (!strncmp(argv[1], "blocked", 7)) action.sa_sigaction = informed, action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL};
  for (int i = 0; i < 4; i++) sigaction(faults[i], &action, NULL);
  provoke(argv[2]);
  return sink;
}
