/* The program in these archives, which must never be written again. It was built
 * with gcc -g -static -nostdlib, so that they hold no other binary. */
static void store(volatile int *place) {
    *place = 1;
}

void _start(void) {
    store(0);
}
