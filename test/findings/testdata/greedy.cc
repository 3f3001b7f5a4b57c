#include <unistd.h>
#include <vector>

int main()
{
	sleep(1); // the recorder reads the limits of a process that lives a moment
	return std::vector<char>(4ul << 30)[0];
}
