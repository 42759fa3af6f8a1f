// It passes a communicator on, and so needs only the declarations.
#include <cstdio>

#include "solver.hpp"

void report(shmwin::comm<backend>& world, bool prints) {
  const int ranks = count_ranks(world);
  const int segments = count_segments(world);
  if (!prints) return;
  std::printf("shmwin %d.%d.%d: %d ranks, %d segments, kernel %d\n", SHMWIN_VERSION_MAJOR, SHMWIN_VERSION_MINOR,
              SHMWIN_VERSION_PATCH, ranks, segments, run_kernel());
}
