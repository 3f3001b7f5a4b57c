// A fault under a namespace, a class, a template, an operator and a lambda.
#define INLINE inline __attribute__((always_inline))
#define CALLED __attribute__((noinline))

int *volatile nowhere;
volatile int sink;

namespace mesh {
template <typename T> struct Grid {
  INLINE void set(T value) { *nowhere = value; }
  CALLED Grid &operator<<(T value) {
    set(value);
    sink++;
    return *this;
  }
};

namespace {
INLINE void fill(Grid<int> &grid) {
  grid << sink;
  sink++;
}
}  // namespace

class Solver {
  Grid<int> grid;

 public:
  void step(int times);
};

CALLED void Solver::step(int times) {
  auto once = [this](int) CALLED {
    fill(grid);
    sink++;
  };
  once(times);
  sink++;
}
}  // namespace mesh

int main(int argc, char **) {
  mesh::Solver solver;
  solver.step(argc);
  return sink;
}
