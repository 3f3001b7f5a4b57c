// Heat diffusion on a plate that is cut into strips, one for each rank. Worker
// threads sweep the rows. It has a bug, which shows on one rank only.
#include <mpi.h>

#include <cstdio>
#include <map>
#include <thread>
#include <vector>

namespace heat {

constexpr int width = 256, height = 64, workers = 3, steps = 20;

struct Material {
	double diffusivity;
};

class Strip {
public:
	Strip(int rank, int ranks) : rank(rank), ranks(ranks)
	{
		materials[steel] = new Material{0.12};
	}

	void exchange()
	{
		int up = rank > 0 ? rank - 1 : MPI_PROC_NULL;
		int down = rank < ranks - 1 ? rank + 1 : MPI_PROC_NULL;
		MPI_Sendrecv(row(1), width, MPI_DOUBLE, up, 0, row(height + 1), width, MPI_DOUBLE, down, 0,
			     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
		MPI_Sendrecv(row(height), width, MPI_DOUBLE, down, 1, row(0), width, MPI_DOUBLE, up, 1,
			     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	}

	void advance(int step)
	{
		std::vector<std::thread> threads;
		for (int worker = 0; worker < workers; worker++)
			threads.emplace_back([=] { sweep(worker, step); });
		for (auto &thread : threads)
			thread.join();
		now.swap(next);
	}

private:
	enum Kind { steel, copper };

	double *row(int y) { return &now[y * width]; }

	// A copper inlay is added to the plate part of the way through the run.
	Kind kind_at(int y, int step) const { return step >= 5 && rank * height + y == 150 ? copper : steel; }

	void relax(int y, const Material *material)
	{
		for (int i = y * width + 1; i < (y + 1) * width - 1; i++) {
			double flow = now[i - 1] + now[i + 1] + now[i - width] + now[i + width] - 4 * now[i];
			next[i] = now[i] + material->diffusivity * flow;
		}
	}

	void sweep(int worker, int step)
	{
		for (int y = 1 + worker; y <= height; y += workers)
			relax(y, materials.at(kind_at(y, step)));
	}

	int rank, ranks;
	std::map<Kind, const Material *> materials{{steel, nullptr}, {copper, nullptr}};
	std::vector<double> now = std::vector<double>((height + 2) * width, 20.0), next = now;
};

} // namespace heat

int main(int argc, char **argv)
{
	int provided, rank, ranks;
	MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);

	heat::Strip strip(rank, ranks);
	for (int step = 0; step < heat::steps; step++) {
		if (rank == 0 && step % 5 == 0) {
			std::printf("step %d of %d\n", step, heat::steps);
			std::fflush(stdout);
		}
		strip.exchange();
		strip.advance(step);
	}
	return MPI_Finalize();
}
