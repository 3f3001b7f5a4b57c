/* Takes SIGRTMIN, of which copies never merge, by sigwaitinfo until SIGRTMIN+1 comes, and counts them. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>

int main(void) {
    sigset_t set;
    int count = 0;
    sigemptyset(&set);
    sigaddset(&set, SIGRTMIN);
    sigaddset(&set, SIGRTMIN + 1);
    sigprocmask(SIG_BLOCK, &set, NULL);
    creat("ready", 0600);
    for (int got; (got = sigwaitinfo(&set, NULL)) != SIGRTMIN + 1;)
        if (got == SIGRTMIN && count++ == 0)
            creat("got", 0600);
    printf("signals: %d\n", count);
}
