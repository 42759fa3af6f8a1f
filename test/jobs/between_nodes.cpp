// Errors between nodes that only MPI itself can show. Each process is a node, and the argument names a case.

#include <array>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include <shmwin/backend/mpi.hpp>

#include "job.hpp"

namespace sw = shmwin;
using comm = sw::comm<sw::backend::mpi>;

namespace {

bool is_last(const comm& world) { return world.rank() == world.size() - 1; }

/// A receive that matched the longer send would be MPI's own error.
void lengths_differ(comm& world) {
  static_cast<void>(sw::allreduce(world, std::vector(is_last(world) ? 100000 : 1, 0), sw::op::sum));
}

void nobody_sends(comm& world) {
  int x = 0;
  sw::broadcast(world, x, (world.rank() + 1) % world.size());
}

void nobody_waits(comm& world) {
  int x = 0;
  sw::broadcast(world, x, world.rank());
}

void root_calls_more(comm& world) {
  int x = 0;
  for (int i = 0; i < (world.rank() == 0 ? 3 : 2); ++i) sw::broadcast(world, x, 0);
}

/// The root's data is left in MPI, and must not reach a later communicator.
void root_runs_ahead_of_an_exception(comm& world) {
  for (int attempt = 0; attempt < 4; ++attempt) {
    try {
      std::optional<comm> part = world.split(0, 0);
      int x = world.rank() == 0 ? attempt : -1;
      if (attempt < 3 && world.rank() != 0) throw std::domain_error{"no input"};
      if (part) sw::broadcast(*part, x, 0);
      require(x == attempt);
    } catch (const std::domain_error&) {
      std::puts("trying again");
    }
  }
}

void receives_in_a_ring(comm& world) {
  int x = 0;
  sw::recv(world, x, (world.rank() + 1) % world.size());
}

void receives_from_one_that_left(comm& world) {
  std::optional<comm> part = world.split(0, 0);
  int x = 0;
  if (part && world.rank() == 0) sw::recv(*part, x, world.size() - 1);
  part.reset();
  sw::barrier(world);
}

/// The sender is no leader, and reads no question once it is in MPI.
void receives_too_often_from_one_that_is_in_mpi(comm& /*world*/) {
  {
    const comm pairs{sw::backend::mpi{}, {.processes_per_node = 2}};
    require(pairs.node_count() == 2);
    int x = 0;
    if (is_last(pairs)) sw::send(pairs, x, 1);
    for (int i = 0; pairs.rank() == 1 && i < 2; ++i) sw::recv(pairs, x, pairs.size() - 1);
  }
  MPI_Barrier(MPI_COMM_WORLD);
}

/// The rank that leaves is no leader, has sent nothing, and reads no question once it is in MPI.
void wait_for_silent_rank(const std::function<void(comm&, sw::halo<int, sw::backend::mpi>&)>& wait, bool keeps_halo) {
  sw::halo<int, sw::backend::mpi> halo;
  {
    comm pairs{sw::backend::mpi{}, {.processes_per_node = 2}};
    halo = sw::make_halo<int>(pairs, {sw::parcel{pairs.size() - 1, std::vector<int>(pairs.rank() == 1 ? 1 : 0)}});
    if (pairs.rank() == 1) wait(pairs, halo);
  }
  if (!keeps_halo) halo = {};
  MPI_Barrier(MPI_COMM_WORLD);
}

void receives_from_a_silent_one_in_mpi(comm& /*world*/) {
  wait_for_silent_rank(
      [](comm& pairs, auto& /*halo*/) { static_cast<void>(sw::recv_message<int>(pairs, pairs.size() - 1)); }, true);
}

void exchanges_with_a_silent_one_in_mpi(comm& /*world*/) {
  std::array<int, 2> field{};
  wait_for_silent_rank([&](comm& /*pairs*/, auto& halo) { halo.exchange(field); }, false);
}

void meet_crosswise(comm& world) {
  const std::optional<comm> copy = world.split(0, 0);
  if (copy) sw::barrier(world.rank() == 0 ? world : *copy);
}

/// An idle thread, as of an OpenMP team, cannot end the wait.
void meets_crosswise_on_one_node(comm& /*world*/) {
  std::mutex mutex;
  const std::scoped_lock guard{mutex};
  std::thread{[&] { mutex.lock(); }}.detach();
  comm node{sw::backend::mpi{}};
  require(node.node_count() == 1);
  try {
    meet_crosswise(node);
  } catch (const sw::mismatch_error& e) {
    std::puts(e.what());
    std::exit(1);
  }
}

void sums_to_one_that_is_in_mpi(comm& world) {
  std::optional<comm> part = world.split(0, 0);
  if (part && !is_last(world)) static_cast<void>(sw::reduce(*part, 1, sw::op::sum, 0));
  part.reset();
  MPI_Barrier(MPI_COMM_WORLD);
}

}  // namespace

int main(int argc, char** argv) try {
  const std::map<std::string, void (*)(comm&)> cases{JOB(lengths_differ),
                                                     JOB(nobody_sends),
                                                     JOB(nobody_waits),
                                                     JOB(root_calls_more),
                                                     JOB(root_runs_ahead_of_an_exception),
                                                     JOB(receives_in_a_ring),
                                                     JOB(receives_from_one_that_left),
                                                     JOB(receives_too_often_from_one_that_is_in_mpi),
                                                     JOB(receives_from_a_silent_one_in_mpi),
                                                     JOB(exchanges_with_a_silent_one_in_mpi),
                                                     JOB(meet_crosswise),
                                                     JOB(meets_crosswise_on_one_node),
                                                     JOB(sums_to_one_that_is_in_mpi)};
  MPI_Init(&argc, &argv);
  {
    comm world{sw::backend::mpi{}, {.processes_per_node = 1}};
    require(world.size() == std::stoi(argv[2]) && world.node_count() == world.size());
    cases.at(argv[1])(world);
  }
  MPI_Finalize();
  std::puts("finished");
} catch (const std::exception& e) {
  std::puts(e.what());
  return 1;
}
