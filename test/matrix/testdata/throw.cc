// Usage: throw exception RANK. That rank throws, and nothing catches.
#include <stdexcept>

#include "ranks.h"

namespace mesh {
void throw_uncaught()
{
	throw std::runtime_error("the mesh is tangled"); // FAULT throw_uncaught
}
} // namespace mesh

int main(int argc, char **argv)
{
	start(&argc, &argv);
	single_out(atoi(argv[2]));
	mesh::throw_uncaught();
	return 99;
}
