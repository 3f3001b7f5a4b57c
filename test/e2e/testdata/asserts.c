#include <assert.h>

int main(int argc, char **argv)
{
	int cells = argc - 1;

	assert(cells > 0);
	return argv[1] == 0;
}
