// An imbalanced program on three nodes, with halos, collectives and splits, keeps its heap and MPI's queues flat. It
// runs for TEST_SECONDS, or for 8.
#include <malloc.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include <shmwin/backend/mpi.hpp>

#include "job.hpp"

namespace sw = shmwin;
using comm = sw::comm<sw::backend::mpi>;

namespace {

/// The sends that this process has started, less its receives that have not been cancelled.
long message_balance = 0;

}  // namespace

extern "C" int MPI_Isend(const void* buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
                         MPI_Request* request) {
  ++message_balance;
  return PMPI_Isend(buf, count, datatype, dest, tag, comm, request);
}

extern "C" int MPI_Issend(const void* buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
                          MPI_Request* request) {
  ++message_balance;
  return PMPI_Issend(buf, count, datatype, dest, tag, comm, request);
}

extern "C" int MPI_Irecv(void* buf, int count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
                         MPI_Request* request) {
  --message_balance;
  return PMPI_Irecv(buf, count, datatype, source, tag, comm, request);
}

extern "C" int MPI_Recv(void* buf, int count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
                        MPI_Status* status) {
  --message_balance;
  return PMPI_Recv(buf, count, datatype, source, tag, comm, status);
}

extern "C" int MPI_Cancel(MPI_Request* request) {
  int is_complete = 0;  // such a receive has taken a message, and the cancellation has no effect
  PMPI_Request_get_status(*request, &is_complete, MPI_STATUS_IGNORE);
  if (is_complete == 0) ++message_balance;
  return PMPI_Cancel(request);
}

namespace {

/// The greatest values in one part of the run.
struct peaks {
  long queued_messages = 0;  // sent and not received, or the reverse, in the whole job
  long heap_bytes = 0;       // of any process
};

/// Rank 0 is late for everything, now and then by enough that the others ask whether it has left.
void run_step(comm& world, sw::halo<double, sw::backend::mpi>& halo, std::vector<double>& field, int step) {
  const auto delay = [&](int milliseconds) {
    if (world.rank() == 0) std::this_thread::sleep_for(std::chrono::milliseconds{milliseconds});
  };
  delay(step % 16 == 0 ? 70 : 1);
  halo.exchange(field);
  delay(step % 16 == 1 ? 70 : 7);
  require(sw::allreduce(world, 1, sw::op::sum) == world.size());
  if (const std::optional<comm> part = world.split(0, -world.rank())) {
    delay(step % 16 == 2 ? 70 : 0);
    require(sw::iallreduce(*part, std::vector(2000, 1), sw::op::sum).wait().back() == world.size());
  }
}

void run_program(comm& world) {
  require(world.node_count() == 3);
  const char* const seconds = std::getenv("TEST_SECONDS");
  const std::chrono::duration<double> duration{seconds != nullptr ? std::stod(seconds) : 8};
  const sw::grid<2> grid{world, {64, 64}, 1, {true, true}};
  auto halo = sw::make_halo<double>(world, grid);
  std::vector<double> field(grid.size());

  std::array<peaks, 3> thirds{};  // the first warms up MPI's pools
  const auto start = std::chrono::steady_clock::now();
  int step = 0;
  for (std::size_t third = 0; third < thirds.size(); ++step) {
    run_step(world, halo, field, step);
    const long queued = std::abs(sw::allreduce(world, message_balance, sw::op::sum));
    const auto heap = sw::allreduce(world, static_cast<long>(mallinfo2().uordblks), sw::op::max);
    thirds.at(third) = {std::max(thirds.at(third).queued_messages, queued),
                        std::max(thirds.at(third).heap_bytes, heap)};
    const auto due = static_cast<std::size_t>(3 * (std::chrono::steady_clock::now() - start) / duration);
    third = std::min(sw::allreduce(world, due, sw::op::max), static_cast<std::size_t>(step / 48));
  }
  if (world.rank() == 0) {
    std::printf("%d steps; queued messages: %ld, then %ld; heap bytes: %ld, then %ld\n", step,
                thirds[1].queued_messages, thirds[2].queued_messages, thirds[1].heap_bytes, thirds[2].heap_bytes);
  }
  require(thirds[2].queued_messages <= 100 && thirds[2].heap_bytes <= thirds[1].heap_bytes + 128L * 1024);
}

}  // namespace

int main() try {
  sw::run(sw::backend::mpi{}, run_program, {.processes_per_node = 2});
  std::puts("finished");
} catch (const std::exception& e) {
  std::puts(e.what());
  return 1;
}
