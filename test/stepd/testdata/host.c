/*
 * Loads a plugin's Go library as slurmstepd 25.05 and later do, with SIGCHLD
 * blocked, and prints how many of its children's ends a signalfd misses.
 */
#define _GNU_SOURCE
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "dispatch.h"

void slurm_info(const char *format, ...) { fprintf(stderr, "%s\n", format); }

int main(void) {
    struct jobcrash_call call = {.hook = JOBCRASH_STEP_EXIT};
    struct signalfd_siginfo info;
    struct sigaction action;
    int missed = 0, handled = 0, status;
    sigset_t set;

    sigemptyset(&set);
    sigaddset(&set, SIGCHLD);
    sigprocmask(SIG_BLOCK, &set, NULL);
    if (!library_load())
        return 1;
    struct pollfd signals = {signalfd(-1, &set, 0), POLLIN, 0};
    for (int i = 0; i < 20 && !missed; i++) {
        library_call(&call);
        if (!fork()) {
            sigaction(SIGCHLD, NULL, &action);
            _exit(action.sa_handler != SIG_DFL);
        }
        wait(&status);
        handled += status != 0;
        usleep(5000); /* lets Go's threads be first */
        missed += poll(&signals, 1, 10000) != 1 || read(signals.fd, &info, sizeof(info)) < 0;
    }
    printf("%d missed, %d with a handler\n", missed, handled);
}
