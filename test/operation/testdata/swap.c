/* While the file "swap" exists, exchanges "work" and "trap" as fast as it can.
 * Then it leaves them as they were, and makes the file "swapped". */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

int main(void) {
    for (;;) {
        while (access("swap", F_OK) != 0)
            usleep(10000);
        for (int swaps = 0; swaps % 2 || access("swap", F_OK) == 0; usleep(20))
            swaps += renameat2(AT_FDCWD, "work", AT_FDCWD, "trap", RENAME_EXCHANGE) == 0;
        close(creat("swapped", 0644));
    }
}
