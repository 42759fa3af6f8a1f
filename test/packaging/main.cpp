#include <shmwin/shmwin.hpp>
#ifdef WITH_ALL_PARTS
#include <Kokkos_Core.hpp>
#include <shmwin/backend/mpi.hpp>
#endif

#include "solver.hpp"

int main([[maybe_unused]] int argc, [[maybe_unused]] char** argv) {
#ifdef WITH_ALL_PARTS
  const Kokkos::ScopeGuard kokkos{argc, argv};
  const backend ranks;
#else
  const backend ranks{2};
#endif
  shmwin::run(ranks, [](auto& world) { report(world, world.rank() == 0); });
}
