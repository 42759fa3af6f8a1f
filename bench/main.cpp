// Times shmwin beside the MPI that it is linked with. Start it on as many processes as there are to be ranks, unbound.
#include <sched.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <ctime>
#include <optional>
#include <thread>
#include <utility>

#include <shmwin/backend/mpi/posix_memory.hpp>
#include <shmwin/detail/os/affinity.hpp>

#include "race.hpp"

namespace bench {
namespace {

void bind_to_processor(int rank, const cpu_set_t& allowed) {
  for (std::size_t cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (!CPU_ISSET(cpu, &allowed) || rank-- != 0) continue;
    cpu_set_t one{};
    CPU_SET(cpu, &one);
    if (sched_setaffinity(0, sizeof one, &one) != 0) throw std::runtime_error("cannot bind to a processor");
  }
}

/// The processor time that the busiest rank uses while it waits for one that sleeps.
void time_waiting(actor& me) {
  const auto used = [&](bool takes_part, auto barrier) {
    const auto now = [] {
      timespec t{};
      clock_gettime(CLOCK_THREAD_CPUTIME_ID, &t);
      return 1e6 * static_cast<double>(t.tv_sec) + 1e-3 * static_cast<double>(t.tv_nsec);
    };
    const auto wait = [&] { me.rank == 0 ? std::this_thread::sleep_for(std::chrono::seconds{1}) : void(), barrier(); };
    return me.time({1, 1, 1, 0, now}, {wait}, takes_part);
  };
  const double ours = used(me.ours != nullptr, [&] { sw::barrier(*me.ours); });
  me.add(
      {"others", "processor time of a 1 s wait", 0, "-", ours, used(me.in_mpi, [] { MPI_Barrier(MPI_COMM_WORLD); })});
}

void perform(actor me, const cpu_set_t& allowed, bool one_node) {
  me.crowded = me.size > CPU_COUNT(&allowed);
  if (!me.crowded) bind_to_processor(me.rank, allowed);
  time_collectives(me);
  if (me.size == 2) time_messages(me);
  if (!me.crowded && one_node) time_windows(me), time_growth(me);
  if (!me.crowded) time_halos(me, one_node), time_programs(me);
  if (me.args.selects("others", "waiting")) time_waiting(me);
}

void print_heading(const arguments& args, int size) {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> version{};
  int length = 0;
  MPI_Get_library_version(version.data(), &length);
  const std::string name = version.data();
  std::printf("\nshmwin on %s, %d ranks, beside %s\n", args.backend.c_str(), size,
              name.substr(0, name.find_first_of(",\n")).c_str());
}

void run(const arguments& args) {
  const int size = sw::detail::mpi::size_of(MPI_COMM_WORLD);
  const int process = sw::detail::mpi::rank_in(MPI_COMM_WORLD);
  int threads = args.backend == "hybrid" ? args.threads : 1;
  if (args.backend == "threads") threads = size;
  if (threads < 1 || size % threads != 0 || std::cmp_greater(size, arena::most_ranks)) {
    throw std::runtime_error("the number of processes must be a multiple of --threads, and at most 256");
  }

  const sw::detail::mapping memory = sw::detail::mpi::map_posix_slab(MPI_COMM_WORLD, sizeof(arena));
  if (!memory) throw std::runtime_error("all processes must run on one machine");
  auto& shared = *reinterpret_cast<arena*>(memory.get());
  std::optional<report> out;
  if (process == 0) {
    pthread_barrierattr_t across_processes{};
    pthread_barrierattr_init(&across_processes);
    pthread_barrierattr_setpshared(&across_processes, PTHREAD_PROCESS_SHARED);
    pthread_barrier_init(&shared.all_actors, &across_processes, static_cast<unsigned>(2 * size - size / threads));
    out.emplace(args.backend, args.csv);
    print_heading(args, size);
  }

  // A process's main thread has the same rank on both sides.
  const bool hosts = process % threads == 0;
  MPI_Comm hosting = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, hosts ? 0 : MPI_UNDEFINED, process, &hosting);
  std::optional<sw::thread_group<any_backend>> group;
  if (hosts) group.emplace(any_backend{args.backend, threads, hosting});
  const cpu_set_t allowed = sw::detail::allowed_cpus();
  const bool one_node = sw::detail::mpi::everywhere(MPI_COMM_WORLD, !group || group->join(0).node_count() == 1);
  std::vector<std::jthread> helpers;
  for (int i = 1; group && i < threads; ++i) {
    helpers.emplace_back(perform, actor{args, shared, nullptr, size, process + i, &group->join(i), false}, allowed,
                         one_node);
  }
  perform({args, shared, out ? &*out : nullptr, size, process, group ? &group->join(0) : nullptr, true}, allowed,
          one_node);
  if (hosts) MPI_Comm_free(&hosting);
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) try {
  const bench::arguments args{argc, argv};
  int level = 0;  // MPI_THREAD_MULTIPLE slows the peer, so it is asked for only where it is needed
  const bool needs_threads = args.backend == "hybrid" && args.threads > 1;
  needs_threads ? MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level) : MPI_Init(&argc, &argv);
  bench::run(args);
  MPI_Finalize();
} catch (const std::exception& e) {
  std::fprintf(stderr, "%s\n", e.what());
  return 1;
}
