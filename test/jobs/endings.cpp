// The ways in which a process can end. The argument names one.
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <map>
#include <thread>

#include <shmwin/backend/hybrid.hpp>
#include <shmwin/backend/mpi.hpp>

#include "job.hpp"

namespace sw = shmwin;
using hybrid = sw::backend::hybrid;
using mpi = sw::backend::mpi;

namespace {

/// Rank 0 gives up, while rank 1 waits in an MPI call of its own, or with two nodes in a receive.
void give_up(void (*how)(), int nodes) {
  const auto body = [&](sw::comm<mpi>& world) {
    require(world.size() == 2 && world.node_count() == nodes);
    int x = 0;
    if (world.rank() == 0) how();
    nodes == 2 ? void(sw::recv(world, x, 0)) : void(MPI_Barrier(world.native_handle()));
  };
  sw::run(mpi{}, body, {.processes_per_node = 2 / nodes});
}

void exit_while_peer_is_in_mpi() {
  give_up([] { std::exit(3); }, 1);
}
void exit_with_zero() {
  give_up([] { std::exit(0); }, 1);
}
void exit_while_other_node_waits() {
  give_up([] { std::exit(3); }, 2);
}
void throw_while_peer_is_in_mpi() {
  give_up([] { throw std::domain_error{"no input file"}; }, 1);
}

void exit_on_a_second_thread() {
  sw::run(hybrid{2}, [](sw::comm<hybrid>& world) {
    require(world.size() == 4 && world.node_count() == 1);
    if (world.rank() == 3) std::exit(3);
    sw::barrier(world);
  });
}

void exit_after_run() {
  int rank = 0;
  sw::run(mpi{}, [&](sw::comm<mpi>& world) { rank = world.rank(), require(world.size() == 2); });
  if (rank == 0) std::exit(3);
  MPI_Barrier(MPI_COMM_WORLD);
}

void child_exits() {
  static sw::window<int, mpi> in_static;
  sw::run(mpi{}, [](sw::comm<mpi>& world) {
    in_static = {world, 100000};
    in_static.local().back() = 7;
    const pid_t child = fork();
    if (child == 0) std::exit(0);
    int status = -1;
    require(waitpid(child, &status, 0) == child && status == 0);
    require(sw::allreduce(world, 1, sw::op::sum) == 2 && in_static.all().back() == 7);
  });
}

/// It is made before MPI starts, and so destroyed after MPI has been finalised.
struct materials {
  ~materials() {
    if (!densities.empty()) std::printf("the table ends with %d\n", densities.back());
  }
  sw::table<int, mpi> densities;
} all_materials;

void static_outlives_mpi() {
  sw::run(mpi{}, [](sw::comm<mpi>& world) {
    require(world.node().size() == 2);
    all_materials.densities = sw::replicate(world, std::vector(100000, 7), 0);
  });
}

void finalize_inside_run() {
  sw::run(mpi{}, [](sw::comm<mpi>& world) {
    require(sw::allreduce(world, 1, sw::op::sum) == 2);
    MPI_Finalize();
  });
}

}  // namespace

int main(int /*argc*/, char** argv) try {
  const std::map<std::string, void (*)()> jobs{JOB(exit_while_peer_is_in_mpi),
                                               JOB(exit_with_zero),
                                               JOB(exit_while_other_node_waits),
                                               JOB(throw_while_peer_is_in_mpi),
                                               JOB(exit_on_a_second_thread),
                                               JOB(exit_after_run),
                                               JOB(child_exits),
                                               JOB(static_outlives_mpi),
                                               JOB(finalize_inside_run)};
  jobs.at(argv[1])();
  std::puts("finished");
} catch (const std::exception& e) {
  std::puts(e.what());
  return 1;
}
