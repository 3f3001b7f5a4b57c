/* Prints its cgroups, then touches 100 MiB. */
#include <stdlib.h>

static volatile char memory[100 << 20];

int main(void)
{
	if (system("cat /proc/self/cgroup") != 0)
		return 1;
	for (size_t i = 0; i < sizeof memory; i += 4096)
		memory[i] = 1;
	return 0;
}
