// The one C++ file of a program in C and Fortran.
#include "shared.h"

#include <cstdio>
#include <exception>
#include <span>
#include <vector>

#include <shmwin/backend/mpi.hpp>

namespace sw = shmwin;

namespace {

using backend = sw::backend::mpi;

sw::comm<backend> world;
std::vector<sw::table<double, backend>> tables;

/// No exception may pass into C or Fortran.
int status_of(auto call) noexcept try { return call(), 0; } catch (const std::exception& e) {
  std::fprintf(stderr, "%s\n", e.what());
  return 1;
}

}  // namespace

int shared_start(int* rank, int* ranks) {
  return status_of([&] {
    world = sw::comm{backend{}};
    *rank = world.rank();
    *ranks = world.size();
  });
}

int shared_table(const double* values, size_t count, const double** table) {
  return status_of([&] { *table = tables.emplace_back(sw::replicate(world, std::span{values, count}, 0)).data(); });
}

int shared_sum(double* values, size_t count) {
  return status_of([&] { sw::allreduce(world, std::span{values, count}, std::span{values, count}, sw::op::sum); });
}
