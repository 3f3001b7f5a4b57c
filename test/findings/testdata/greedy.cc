#include <vector>

int main()
{
	return std::vector<char>(4ul << 30)[0];
}
