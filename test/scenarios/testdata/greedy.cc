#include <vector>

#include "visits.h"

int main()
{
	await_visits(2); // which tell the recorder of the limit
	return std::vector<char>(4ul << 30)[0];
}
