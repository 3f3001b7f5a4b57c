// A threaded MPI rank that faults while its other threads wait, each in its own way.
#include <mpi.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <thread>
#include <vector>

namespace halo {
class Solver {
  std::mutex mutex;
  std::condition_variable ready;
  std::map<int, std::vector<double>> edges;
  double *volatile ghost = nullptr;

 public:
  void await() {
    std::unique_lock<std::mutex> lock(mutex);
    ready.wait(lock, [this] { return edges.size() > 1; });
  }

  void receive() {
    double edge;
    MPI_Recv(&edge, 1, MPI_DOUBLE, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
  }

  void checkpoint() { std::this_thread::sleep_for(std::chrono::hours(1)); }

  void pack(int rank) {
    std::vector<double> cells(100, rank);
    std::sort(cells.begin(), cells.end(), [this](double a, double b) { return a + *ghost < b; });
    edges[rank] = cells;
  }
};
}  // namespace halo

int main(int argc, char **argv) {
  int provided, rank;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  halo::Solver solver;
  std::vector<std::thread> threads;
  for (auto task : {&halo::Solver::await, &halo::Solver::receive, &halo::Solver::checkpoint})
    threads.emplace_back(task, &solver);
  usleep(20000);
  solver.pack(rank);
  for (auto &thread : threads) thread.join();
  return MPI_Finalize();
}
