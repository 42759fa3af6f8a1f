#include "solver.hpp"

#include <shmwin/shmwin.hpp>

int count_ranks(shmwin::comm<backend>& world) { return shmwin::allreduce(world, 1, shmwin::op::sum); }
