/* Waits in calls that the kernel does not restart, while a timer sends a signal that is ignored. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/time.h>

static void handle(int number) { (void)number; }

static void say(const char *call, int result) { printf("%s: %s\n", call, result < 0 ? strerror(errno) : "timed out"); }

int main(void) {
    struct epoll_event event;
    sigset_t none;
    int set = epoll_create1(0);
    sigemptyset(&none);
    signal(SIGALRM, SIG_IGN);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 10000}, {0, 10000}}, NULL);
    say("epoll_wait", epoll_wait(set, &event, 1, 100));
    say("sigtimedwait", sigtimedwait(&none, NULL, &(struct timespec){0, 100000000}));
    signal(SIGALRM, handle);
    say("with a handler", epoll_wait(set, &event, 1, -1));
}
