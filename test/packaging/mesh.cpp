#include <shmwin/window.hpp>

#include "solver.hpp"

int count_segments(shmwin::comm<backend>& world) {
  return static_cast<int>(shmwin::make_window<int>(world, 1).all().size());
}
