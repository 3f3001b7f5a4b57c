const char version[] = "4.2.0";
int *volatile nowhere;
volatile int sink;

static inline __attribute__((always_inline)) void store(void) { *nowhere = 1; }

__attribute__((noinline)) static void pack(void) {
  store();
  sink++;
}

__attribute__((noinline)) void PMPI_Wait(void) {
  pack();
  sink++;
}
void MPI_Wait(void) __attribute__((weak, alias("PMPI_Wait")));
static void a(void) __attribute__((used, alias("PMPI_Wait")));

int main(void) {
  MPI_Wait();
  return sink;
}
