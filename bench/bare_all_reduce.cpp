// The peer of `podemu run all-reduce`: MPI's own all-reduce of f32, with no routes and no time.
// Prints the median seconds of a call.

#include <fmt/format.h>
#include <mpi.h>

#include <algorithm>
#include <string>
#include <vector>

int main(int argc, char** argv) try {
  if (argc != 3) throw std::invalid_argument("usage: bare_all_reduce BYTES CALLS");
  MPI_Init(nullptr, nullptr);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const std::vector<float> input(std::stoull(argv[1]) / sizeof(float), static_cast<float>(rank));
  std::vector<float> output(input.size());
  std::vector<double> seconds(std::max(1, std::stoi(argv[2])));
  MPI_Barrier(MPI_COMM_WORLD);
  for (double& taken : seconds) {
    const double started = MPI_Wtime();
    MPI_Allreduce(input.data(), output.data(), static_cast<int>(input.size()), MPI_FLOAT, MPI_SUM,
                  MPI_COMM_WORLD);
    MPI_Barrier(MPI_COMM_WORLD);
    taken = MPI_Wtime() - started;
  }
  std::ranges::sort(seconds);
  if (rank == 0) fmt::print("{}\n", seconds[seconds.size() / 2]);
  MPI_Finalize();
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
