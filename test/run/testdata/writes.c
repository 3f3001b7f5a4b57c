/* Writes more than a pipe holds, many times, once the tracer has stopped listening. A stop in the middle would cut a write short. */
#include <stdio.h>
#include <unistd.h>

int main(void)
{
	static char block[256 << 10];

	for (int i = 0; i < 20000; i++)
		getppid();
	for (int i = 0; i < 1000; i++)
		if (write(1, block, sizeof(block)) != sizeof(block))
			return 1;
	fputs("every write was whole\n", stderr);
	return 0;
}
