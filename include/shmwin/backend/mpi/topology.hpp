#pragma once

#include <sched.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <optional>
#include <vector>

#include <shmwin/backend/mpi/calls.hpp>
#include <shmwin/backend/mpi/posix_memory.hpp>
#include <shmwin/detail/base/fault.hpp>
#include <shmwin/detail/base/label.hpp>
#include <shmwin/detail/base/small_vector.hpp>
#include <shmwin/detail/host/layout.hpp>
#include <shmwin/detail/os/affinity.hpp>
#include <shmwin/detail/os/limits.hpp>
#include <shmwin/detail/os/settings.hpp>
#include <shmwin/detail/os/system.hpp>
#include <shmwin/detail/sync/call.hpp>

namespace shmwin::detail::mpi {

/// Topology discovery: which processes share memory, how many threads they have, and whether their settings agree.
/// Making one is collective, and a usage_error in one process is thrown in all.
class topology {
 public:
  topology(MPI_Comm comm, int threads, const options& opts) : comm_(comm), me_(rank_in(comm)), threads_(threads) {
    agree_on_settings(opts);
    MPI_Comm node = MPI_COMM_NULL;
    SHMWIN_MPI(MPI_Comm_split_type, comm, MPI_COMM_TYPE_SHARED, me_, MPI_INFO_NULL, &node);
    bool is_hidden = false;  // some builds of MPI report every process as a node of its own
    if (size_of(node) == size_of(comm)) {
      count_processors(node);
    } else {
      const std::uint64_t boot = label{read_file("/proc/sys/kernel/random/boot_id")}.hash;
      MPI_Comm machine = part_of(part_of(duplicate(comm), boot), boot >> 32U);
      count_processors(machine);
      is_hidden = !config.trust_mpi_nodes && everywhere(comm, size_of(node) == 1);
      if (is_hidden) std::swap(machine, node);
      SHMWIN_MPI(MPI_Comm_free, &machine);
    }
    node = split_by_shm_mount(node);
    if (is_hidden) mpi_knows_nodes = everywhere(comm, size_of(node) == 1);
    const int position = rank_in(node);
    const int first = config.processes_per_node != 0 ? position - position % config.processes_per_node : 0;
    node_ = allgather<int>(node, {&me_, 1})[index(first)];
    SHMWIN_MPI(MPI_Comm_free, &node);
  }

  /// Collective too. Throws usage_error for a node with too many ranks.
  [[nodiscard]] layout ranks() const {
    const int_table nodes = one_from_each(node_);
    const int_table threads = one_from_each(threads_);
    const auto size = static_cast<int>(allreduce(comm_, threads_, MPI_SUM));
    int process = 0;
    int thread = 0;
    const int_table processes{
        size, [&](int /*rank*/) { return ++thread < threads[process] ? process : (thread = 0, process++); }};
    const int_table starts{size_of(comm_),
                           [&, before = 0](int p) mutable { return std::exchange(before, before + threads[p]); }};
    layout found{size, me_, [&](int rank) {
                   return place{nodes[processes[rank]], processes[rank], rank - starts[processes[rank]], rank};
                 }};
    if (found.largest_node() > most_ranks_per_node)
      raise<usage_error>(
          {"a node has more than ", most_ranks_per_node, " ranks; cut it with options::processes_per_node"});
    return found;
  }

  settings config;
  bool oversubscribed = false;  ///< The machine has more ranks than processors, counting all nodes that lie on it.
  bool mpi_knows_nodes = true;

 private:
  /// Frees `comm`.
  static MPI_Comm part_of(MPI_Comm comm, std::uint64_t color) {
    MPI_Comm part = MPI_COMM_NULL;
    SHMWIN_MPI(MPI_Comm_split, comm, static_cast<int>(color % INT32_MAX), 0, &part);
    SHMWIN_MPI(MPI_Comm_free, &comm);
    return part;
  }

  [[nodiscard]] int_table one_from_each(int mine) const {
    const std::vector<int> all = allgather<int>(comm_, {&mine, 1});
    return {size_of(comm_), [&](int process) { return all[index(process)]; }};
  }

  /// Runs `check`, and throws the usage_error of the first process in which it fails.
  void together(function_ref<void()> check) const {
    fault problem{};
    try {
      check();
    } catch (const usage_error&) {
      problem = fault::current();
    }
    const auto first = static_cast<int>(allreduce(comm_, problem.kind != fault_kind::none ? me_ : INT32_MAX, MPI_MIN));
    if (first == INT32_MAX) return;
    broadcast(comm_, problem, first);
    problem.rethrow();
  }

  void agree_on_settings(const options& opts) {
    together([&] {
      config = detail::complete(opts);
      require_thread_count(threads_);
      if (threads_ > 1 && thread_level() != MPI_THREAD_MULTIPLE) {
        raise<usage_error>(
            {threads_, " ranks in one process need MPI_THREAD_MULTIPLE, but MPI has a lower thread level; ",
             "ask for it with MPI_Init_thread, or start ranks on backend::hybrid before any on backend::mpi"});
      }
    });
    settings first = config;
    broadcast(comm_, first, 0);
    const auto compare = [&](const char* name, auto member) {
      if (first.*member == config.*member) return;
      raise<usage_error>({"the processes disagree on ", name, ": process 0 has ",
                          static_cast<std::size_t>(first.*member), ", and process ", me_, " has ",
                          static_cast<std::size_t>(config.*member)});
    };
    together([&] {
      compare("processes_per_node (SHMWIN_PROCESSES_PER_NODE)", &settings::processes_per_node);
      compare("memory_limit (SHMWIN_MEMORY_LIMIT)", &settings::memory_limit);
      compare("SHMWIN_STATS", &settings::statistics);
      compare("whether SHMWIN_TRACE is set", &settings::trace);
      compare("SHMWIN_SYNC", &settings::shape);
      compare("SHMWIN_TRUST_MPI_NODES", &settings::trust_mpi_nodes);
    });
#ifdef __clang__
    constexpr int compiler_bit = 1;
#else
    constexpr int compiler_bit = 2;
#endif
    config.mixes_compilers = allreduce(comm_, compiler_bit, MPI_BOR) != compiler_bit;
  }

  void count_processors(MPI_Comm machine) {
    const cpu_set_t own = cpus_for(threads_);
    auto words = std::bit_cast<std::array<std::int64_t, sizeof own / sizeof(std::int64_t)>>(own);
    allreduce(machine, words, MPI_BOR);
    const auto all = std::bit_cast<cpu_set_t>(words);
    const int quota = greatest(machine, static_cast<int>(cpu_quota()));
    // A process that has too few for its own threads counts as more ranks than any machine has processors.
    const std::int64_t ranks = allreduce(machine, threads_ > CPU_COUNT(&own) ? INT32_MAX : threads_, MPI_SUM);
    oversubscribed = ranks > std::min(quota, CPU_COUNT(&all));
  }

  /// Returns the processes of `machine` that share the caller's /dev/shm, which those in different containers or of
  /// different users do not. Frees `machine`. Each process creates a file, and joins the first whose file it can open.
  static MPI_Comm split_by_shm_mount(MPI_Comm machine) {
    const std::size_t position = index(rank_in(machine));
    if (size_of(machine) == 1) return machine;
    const std::uint64_t token = random_token();
    const shm_object file{token, true};
    const std::vector<std::uint64_t> tokens = allgather<std::uint64_t>(machine, {&token, 1});
    std::size_t first = file ? 0 : position;
    while (first < position && !shm_object{tokens[first], false}) ++first;
    return everywhere(machine, first == 0) ? machine : part_of(machine, first);
  }

  MPI_Comm comm_;
  int me_;
  int threads_;
  int node_ = 0;  // its first process
};

}  // namespace shmwin::detail::mpi
