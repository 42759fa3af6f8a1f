// Cases that need a whole job to themselves, since they start, finalise or abort MPI. The argument names one.
#include <algorithm>
#include <csignal>
#include <cstdio>
#include <functional>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <thread>

#include <shmwin/backend/hybrid.hpp>
#include <shmwin/backend/mpi.hpp>

#include "job.hpp"

namespace sw = shmwin;
using mpi = sw::backend::mpi;
using comm = sw::comm<mpi>;

namespace {

bool sends_fail = false;
int asked_level = -1;

}  // namespace

extern "C" int MPI_Init_thread(int* argc, char*** argv, int required, int* provided) {
  return PMPI_Init_thread(argc, argv, asked_level = required, provided);
}

extern "C" int MPI_Isend(const void* buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
                         MPI_Request* request) {
  return sends_fail ? MPI_ERR_OTHER : PMPI_Isend(buf, count, datatype, dest, tag, comm, request);
}

namespace {

comm adopt(int processes, const sw::options& opts = {}) {
  MPI_Init(nullptr, nullptr);
  comm world{mpi{MPI_COMM_WORLD}, opts};
  require(world.size() == processes && world.node_count() == (opts.processes_per_node == 1 ? processes : 1));
  return world;
}

void alive_at_finalize() {
  static std::optional<sw::window<int, mpi>> in_static;
  comm world = adopt(2);
  const sw::window<int, mpi> local{world, 100000};
  in_static.emplace(world, 10);
  [[maybe_unused]] static const auto* volatile leaked = new sw::window<int, mpi, sw::growth::geometric>{world, 10};
  MPI_Finalize();
  sw::barrier(world);
}

void mixed_with_mpi() {
  comm world = adopt(2);
  int sum = world.rank() + 1;
  MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, world.native_handle());
  MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, world.node().native_handle());
  require(sum == 6);

  // The strided send moves only while rank 0, waiting in the barrier, keeps MPI progressing.
  constexpr int count = 8 << 20;
  std::vector<double> data(2UL * count, world.rank() == 0 ? 1 : 0);
  if (world.rank() == 0) {
    MPI_Datatype strided = MPI_DATATYPE_NULL;
    MPI_Type_vector(count, 1, 2, MPI_DOUBLE, &strided);
    MPI_Type_commit(&strided);
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Isend(data.data(), 1, strided, 1, 0, MPI_COMM_WORLD, &request);
    sw::barrier(world);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Type_free(&strided);
  } else {
    MPI_Recv(data.data(), count, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    sw::barrier(world);
    require(std::ranges::count(data, 1.0) == count);
  }
}

void adopted_requests() {
  comm world = adopt(2);
  const int peer = 1 - world.rank();
  std::array<int, 3> theirs{};
  const std::array mine{1, 2, world.rank()};
  int word = 0;
  std::array<MPI_Request, 2> own{};
  MPI_Irecv(theirs.data(), 3, MPI_INT, peer, 5, world.native_handle(), own.data());
  MPI_Isend(mine.data(), 3, MPI_INT, peer, 5, world.native_handle(), &own[1]);
  std::array requests{sw::adopt(world, own[0]), sw::adopt(world, own[1]), sw::irecv(world, word, peer, 5),
                      sw::isend(world, 9, peer, 5), sw::ibarrier(world)};
  sw::wait_all(requests);
  require(theirs[2] == peer && word == 9 && requests[0].wait() == sw::status{peer, 5, sizeof mine});
  if (world.rank() == 0) sw::send(world, 1.0, 1, 77);
  sw::barrier(world);
}

void message_lost_across_nodes() {
  sw::run(mpi{}, [](comm& world) { sw::send(world, 1, world.rank() == 0 ? 1 : sw::no_rank, 8); },
          {.processes_per_node = 1});
}

/// The second message is never sent. Rank 1 finishes before rank 0 asks after it, or with `late`, after.
void receive_from_finished_node(bool late) {
  const auto body = [&](comm& world) {
    require(world.size() == 2 && world.node_count() == 2);
    int word = 0;
    if (world.rank() == 0) return sw::recv(world, word, 1, 1), static_cast<void>(sw::recv(world, word, 1, 2));
    if (late) std::this_thread::sleep_for(std::chrono::milliseconds{300});
    sw::send(world, word, 0, 1);
  };
  sw::run(mpi{}, body, {.processes_per_node = 1});
}

void other_node_has_finished() { receive_from_finished_node(false); }
void other_node_finishes_later() { receive_from_finished_node(true); }

/// More than MPI has context ids for, unless they are freed on the way.
void many_communicators() {
  const comm first = adopt(2);
  for (int i = 0; i < 700; ++i) {
    comm world{mpi{}};
    require(sw::allreduce(world, 1, sw::op::sum) == 2);
  }
}

void threads_after_plain_init() {
  MPI_Init(nullptr, nullptr);
  sw::run(sw::backend::hybrid{3}, [](auto&) {});
}

void thread_level_of_mpi() {
  sw::run(mpi{}, [](comm& world) { require(world.size() == 2 && asked_level == MPI_THREAD_SERIALIZED); });
}

/// MPI's own messages for making a communicator must match none of shmwin's.
void splits_across_nodes() {
  const auto body = [](comm& world) {
    require(world.size() == 6 && world.node_count() == 3);
    for (int i = 0; i < 100; ++i) {
      std::optional<comm> half = world.split(world.rank() % 2, 0);
      require(half && half->node_count() == 3 && sw::allreduce(*half, 1, sw::op::sum) == 3);
    }
  };
  sw::run(mpi{}, body, {.processes_per_node = 2});
}

void retries_on_own_communicator() {
  comm world = adopt(2, {.processes_per_node = 1});
  for (int attempt = 0; attempt < 3; ++attempt) {
    try {
      comm solver{mpi{}, {.processes_per_node = 1}};
      if (sw::allreduce(solver, attempt, sw::op::max) < 2) throw std::domain_error{"not converged"};
    } catch (const std::domain_error&) {
      sw::barrier(world);
    }
  }
  require(sw::allreduce(world, 1, sw::op::sum) == 2);
}

void peer_finalises() {
  comm world = adopt(2);
  if (world.rank() == 0) sw::barrier(world);
  MPI_Finalize();
}

void other_node_finalises() {
  comm world = adopt(2, {.processes_per_node = 1});
  sw::barrier(world);
  if (world.rank() == 0) sw::barrier(world);
  MPI_Finalize();
}

void other_node_is_late() {
  comm world = adopt(2, {.timeout = std::chrono::milliseconds{300}, .processes_per_node = 1});
  world.rank() == 0 ? sw::barrier(world) : std::this_thread::sleep_for(std::chrono::seconds{60});
}

/// An adopted communicator has no `run` to catch the exception.
void waits_for_unwound_rank() {
  try {
    comm world = adopt(2);
    if (world.rank() == 1) throw std::domain_error{"negative density"};
    sw::barrier(world);
  } catch (const std::domain_error&) {
    std::puts("unwound");
  }
}

void mpi_reports_an_error() {
  comm world = adopt(2, {.processes_per_node = 1});
  sends_fail = world.rank() == 1;
  sw::barrier(world);
}

void killed_while_growing() {
  sw::run(mpi{}, [](comm& world) {
    require(world.node().size() == 2);
    sw::window<char, mpi, sw::growth::exact> w{world, 0};
    for (std::size_t step = 1;; ++step) {
      w.resize(step << 20U);
      if (step < 40 || world.rank() == 0) continue;
      std::puts("killing rank 1");
      std::fflush(stdout);
      std::raise(SIGKILL);
    }
  });
}

void on_two_nodes(const std::function<void(comm&)>& body) {
  const auto checked = [&](comm& world) {
    require(world.size() == 4 && world.node_count() == 2);
    body(world);
  };
  sw::run(mpi{}, checked, {.processes_per_node = 2});
}

void throw_on_two_nodes() {
  on_two_nodes([](comm& world) {
    if (world.rank() == 3) throw std::domain_error{"negative density"};
    sw::barrier(world);
  });
}

void nodes_disagree() {
  on_two_nodes([](comm& world) {
    const std::vector<int> data(world.rank() < 2 ? 1 : 2);
    static_cast<void>(sw::allreduce(world, data, sw::op::sum));
  });
}

void one_node_has_a_bad_root() {
  on_two_nodes([](comm& world) {
    int x = 0;
    sw::broadcast(world, x, world.rank() < 2 ? 0 : 9);
  });
}

}  // namespace

int main(int /*argc*/, char** argv) {
  const std::map<std::string, void (*)()> jobs{JOB(alive_at_finalize),
                                               JOB(mixed_with_mpi),
                                               JOB(many_communicators),
                                               JOB(threads_after_plain_init),
                                               JOB(thread_level_of_mpi),
                                               JOB(splits_across_nodes),
                                               JOB(retries_on_own_communicator),
                                               JOB(peer_finalises),
                                               JOB(other_node_finalises),
                                               JOB(other_node_is_late),
                                               JOB(other_node_has_finished),
                                               JOB(other_node_finishes_later),
                                               JOB(waits_for_unwound_rank),
                                               JOB(mpi_reports_an_error),
                                               JOB(adopted_requests),
                                               JOB(message_lost_across_nodes),
                                               JOB(killed_while_growing),
                                               JOB(throw_on_two_nodes),
                                               JOB(nodes_disagree),
                                               JOB(one_node_has_a_bad_root)};
  try {
    jobs.at(argv[1])();
    std::puts("finished");
  } catch (const sw::error& e) {
    std::printf("caught %s\n", e.what());
  } catch (const std::exception& e) {
    std::printf("%s\n", e.what());
    return 1;
  }
  int finalised = 0;
  MPI_Finalized(&finalised);
  if (finalised == 0) MPI_Finalize();
}
