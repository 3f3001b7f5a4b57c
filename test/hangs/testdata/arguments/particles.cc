// Each rank hangs in a call of its own. A comment before the call states its true arguments.
#define OMPI_SKIP_MPICXX 1
#include <mpi.h>
#include <unistd.h>

#include <cstdio>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

struct Task {
	virtual ~Task() = default;
	virtual void run() = 0;
	MPI_Comm comm = MPI_COMM_WORLD, half;
	int rank, size;
	std::vector<double> values = std::vector<double>(48);
};

// 0: MPI_Recv receive peer=3 tag=41 count=48 type=MPI_DOUBLE comm=world
struct Migrate : Task {
	std::map<int, int> tags{{MPI_PROC_NULL, 40}, {3, 41}, {5, 42}};
	void run() override {
		for (const auto &[from, tag] : tags)
			MPI_Recv(values.data(), values.size(), MPI_DOUBLE, from, tag, comm, MPI_STATUS_IGNORE);
	}
};

// 1: MPI_Ssend send peer=4 tag=52 count=8 type=MPI_CHAR comm=world
struct Report : Task {
	void run() override {
		int to = 2, tag = 51;
		std::string text = "unparsed";
		try {
			text = std::to_string(std::stoi(text));
		} catch (const std::invalid_argument &) {
			to = 4, tag = 52;
		}
		MPI_Ssend(text.data(), text.size(), MPI_CHAR, to, tag, comm);
	}
};

// 2: MPI_Reduce collective root=1 count=24 type=MPI_DOUBLE comm=half
struct Total : Task {
	void run() override {
		std::vector<double> sums(values.size());
		MPI_Reduce(values.data(), sums.data(), values.size() / 2, MPI_DOUBLE, MPI_SUM, rank / 2, half);
	}
};

// 3: MPI_Barrier collective comm=world
struct Fence : Task {
	void run() override { MPI_Barrier(comm); }
};

// 4: MPI_Wait receive peer=0 tag=60 comm=half
struct Fetch : Task {
	MPI_Request request;
	void run() override {
		MPI_Irecv(values.data(), 4, MPI_DOUBLE, 0, 10 * size, half, &request);
		MPI_Wait(&request, MPI_STATUS_IGNORE);
	}
};

// 5: MPI_Comm_split collective comm=half
struct Regroup : Task {
	void run() override { MPI_Comm_split(half, rank / 4, rank, &comm); }
};

int main(int argc, char **argv) {
	MPI_Init(&argc, &argv);
	std::unique_ptr<Task> tasks[] = {std::make_unique<Migrate>(), std::make_unique<Report>(), std::make_unique<Total>(),
		std::make_unique<Fence>(), std::make_unique<Fetch>(), std::make_unique<Regroup>()};
	int rank;
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	Task &task = *tasks[rank];
	task.rank = rank;
	MPI_Comm_size(task.comm, &task.size);
	MPI_Comm_split(task.comm, rank % 2, rank, &task.half);
	std::printf("ready %d\n", getpid());
	std::fflush(stdout);
	task.run();
	std::puts("returned");
	return MPI_Finalize();
}
