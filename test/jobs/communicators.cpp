// Cases in which `split` meets MPI's own communicators. The arguments name one, and the numbers of processes and nodes.
#include <array>
#include <cstdio>
#include <map>
#include <string>
#include <vector>

#include <shmwin/backend/mpi.hpp>

#include "job.hpp"

namespace sw = shmwin;
using comm = sw::comm<sw::backend::mpi>;

namespace {

comm reversed(comm& world) { return world.split(0, -world.rank()).value(); }  // NOLINT(*-unchecked-optional-access)

void many_live(comm& world) {
  std::vector<comm> live;
  while (live.size() < 1500) live.push_back(reversed(world));
  for (comm& part : live) require(sw::allreduce(part, 1, sw::op::sum) == world.size());
}

void contexts_run_out(comm& world) {
  std::vector<comm> live;
  try {
    while (live.size() < 3000) live.push_back(reversed(world));
  } catch (const sw::memory_error& e) {
    std::puts(e.what());
  }
  require(sw::allreduce(world, live.size(), sw::op::min) == live.size() && live.size() > 2000);
  live.pop_back();
  live.push_back(reversed(world));
  require(sw::allreduce(live.back(), 1, sw::op::sum) == world.size());
}

void native_handles(comm& world) {
  comm whole = reversed(world);
  comm part = reversed(whole);
  for (const comm* c : {&whole, &part, &part.node()}) {
    std::array<int, 2> sums{1, c->rank()};
    MPI_Allreduce(MPI_IN_PLACE, sums.data(), 2, MPI_INT, MPI_SUM, c->native_handle());
    MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
    MPI_Comm_get_errhandler(c->native_handle(), &handler);
    require(sums[0] == c->size() && 2 * sums[1] == c->size() * (c->size() - 1) && handler == MPI_ERRORS_ARE_FATAL);
    int rank = -1;
    MPI_Comm_rank(c->native_handle(), &rank);
    require(rank == c->rank());
  }
}

void one_rank_asks_for_a_handle(comm& world) {
  comm part = reversed(world);
  if (world.rank() == 0) require(part.native_handle() != MPI_COMM_NULL);
  require(sw::allreduce(part, 1, sw::op::sum) == world.size());
}

}  // namespace

int main(int /*argc*/, char** argv) try {
  const std::map<std::string, void (*)(comm&)> cases{JOB(many_live), JOB(contexts_run_out), JOB(native_handles),
                                                     JOB(one_rank_asks_for_a_handle)};
  const int processes = std::stoi(argv[2]);
  const int nodes = std::stoi(argv[3]);
  const auto body = [&](comm& world) {
    require(world.size() == processes && world.node_count() == nodes);
    cases.at(argv[1])(world);
  };
  sw::run(sw::backend::mpi{}, body, {.processes_per_node = processes / nodes});
  std::puts("finished");
} catch (const std::exception& e) {
  std::puts(e.what());
  return 1;
}
