// An MPI + OpenMP program that takes up shmwin in three steps, and keeps its own MPI_Init, communicator and threads.
// Each step looks up values in a table and counts them in a histogram, and must get what plain MPI gets.
#include <mpi.h>
#include <omp.h>

#include <cstdio>
#include <exception>
#include <print>
#include <span>
#include <vector>

#include <shmwin/backend/hybrid.hpp>
#include <shmwin/backend/mpi.hpp>

namespace sw = shmwin;

namespace {

constexpr int entries = 1 << 16;
constexpr int bins = 32;
constexpr int lookups = 100000;  // by each process

using histogram = std::vector<long>;

/// Only rank 0 has the input.
std::vector<int> read_table(int rank) {
  std::vector<int> table(rank == 0 ? entries : 0);
  for (std::size_t i = 0; i < table.size(); ++i) table[i] = static_cast<int>(i * i % 1009 % bins);
  return table;
}

/// The calling thread's share of its process's lookups.
histogram count_share(std::span<const int> table, int rank) {
  histogram mine(bins);
#pragma omp for nowait
  for (int i = 0; i < lookups; ++i)
    ++mine[static_cast<std::size_t>(
        table[(7 * static_cast<std::size_t>(i) + static_cast<std::size_t>(rank)) % entries])];
  return mine;
}

histogram count_in_threads(std::span<const int> table, int rank) {
  histogram counts(bins);
#pragma omp parallel
  {
    const histogram mine = count_share(table, rank);
#pragma omp critical
    for (std::size_t bin = 0; bin < bins; ++bin) counts[bin] += mine[bin];
  }
  return counts;
}

histogram plain_mpi(MPI_Comm solver, int rank) {
  std::vector<int> table = read_table(rank);
  table.resize(entries);
  MPI_Bcast(table.data(), entries, MPI_INT, 0, solver);
  histogram counts = count_in_threads(table, rank);
  MPI_Allreduce(MPI_IN_PLACE, counts.data(), bins, MPI_LONG, MPI_SUM, solver);
  return counts;
}

histogram one_collective(MPI_Comm solver, int rank) {
  sw::comm world{sw::backend::mpi{solver}};
  std::vector<int> table = read_table(rank);
  table.resize(entries);
  MPI_Bcast(table.data(), entries, MPI_INT, 0, solver);
  histogram counts = count_in_threads(table, rank);
  sw::allreduce(world, counts, counts, sw::op::sum);
  return counts;
}

histogram one_table_a_node(MPI_Comm solver, int rank) {
  sw::comm world{sw::backend::mpi{solver}};
  const auto table = sw::replicate(world, read_table(rank), 0);
  return sw::allreduce(world, count_in_threads(table, rank), sw::op::sum);
}

histogram threads_as_ranks(MPI_Comm solver, int rank) {
  histogram counts;
  sw::thread_group group{sw::backend::hybrid{omp_get_max_threads(), solver}};
#pragma omp parallel num_threads(group.size())
  {
    auto& world = group.join(omp_get_thread_num());
    const auto table = sw::replicate(world, read_table(world.rank()), 0);
    const histogram total = sw::allreduce(world, count_share(table, rank), sw::op::sum);
#pragma omp masked
    counts = total;
  }
  return counts;
}

}  // namespace

int main(int argc, char** argv) try {
  int level = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);

  // Of several processes, the first is kept for other work.
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Comm solver = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, rank > 0 || size == 1 ? 0 : MPI_UNDEFINED, rank, &solver);

  bool same = true;
  if (solver != MPI_COMM_NULL) {
    MPI_Comm_rank(solver, &rank);
    const histogram expected = plain_mpi(solver, rank);
    for (const auto step : {one_collective, one_table_a_node, threads_as_ranks}) same &= step(solver, rank) == expected;
    if (rank == 0)
      std::println("{}", same ? "adoption: every step counts what plain MPI counts" : "adoption: a step differs");
    MPI_Comm_free(&solver);
  }
  MPI_Finalize();
  return same ? 0 : 1;
} catch (const std::exception& e) {
  std::fprintf(stderr, "%s\n", e.what());
  return 1;
}
