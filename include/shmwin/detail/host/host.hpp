#pragma once

#include <sys/types.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <exception>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include <shmwin/detail/base/recursive_spin_lock.hpp>
#include <shmwin/detail/host/layout.hpp>
#include <shmwin/detail/host/network.hpp>
#include <shmwin/detail/os/files.hpp>
#include <shmwin/detail/os/settings.hpp>

namespace shmwin::detail {

class call_log;
class cluster_algorithms;
struct rank_globals;

/// Is told when a host can carry no more calls while objects still refer to it. Its memory stays mapped.
class finalize_listener {
 public:
  /// MPI is being finalised. The first is called on all listeners before the second is called on any.
  virtual void before_finalize() noexcept = 0;
  virtual void at_finalize() noexcept = 0;

  /// This process is a forked child, which must write nothing that the ranks share.
  virtual void in_forked_child() noexcept = 0;

 protected:
  ~finalize_listener() = default;
};

/// Something to be done once, by all of a host's processes together, when they have all finished with it.
class finalize_hook {
 public:
  class merger {
   public:
    /// Replaces each element by its sum or its maximum over the processes. There is one process unless overridden.
    virtual void merge(std::span<double> /*sums*/, std::span<double> /*maxima*/) const {}
    virtual ~merger() = default;
  };

  virtual void conclude(const merger& processes, bool prints) = 0;

 protected:
  ~finalize_hook() = default;
};

/// What a backend does for one communicator in one process. Everything else is written once, on top of this.
/// A call that is collective is made by one thread of each process.
class host {
 public:
  host(layout where, const settings& chosen, bool is_oversubscribed)
      : ranks(std::move(where)), config(chosen), oversubscribed(is_oversubscribed) {}
  host(const host&) = delete;
  host& operator=(const host&) = delete;
  virtual ~host() = default;

  /// Zeros, not yet committed, that last as long as the host and are aligned to `get_slab_alignment(bytes)`. Collective
  /// over the node's processes, and null in all of them if one cannot have it. A `subset` is asked for none.
  virtual std::byte* map_slab(std::size_t bytes) = 0;

  static constexpr std::size_t most_files = 32;

  /// Empty files in shared memory that all processes of the node have open: one, or under `ulimit -f` the most.
  /// Collective over them. A `subset` is asked for none, and nor is a node of one process.
  virtual std::vector<open_file> open_files() { return {}; }

  /// Whether `condition` holds in all processes. Collective. A `subset` is not asked.
  virtual bool everywhere(bool condition) { return condition; }

  /// The host of some of the ranks. Collective over their processes, within a `blocking_section`. `context` tells the
  /// calls of `split` apart. Throws memory_error in all of them if the backend can have no more.
  virtual std::shared_ptr<host> subset(std::span<const int> chosen, std::uint64_t context) = 0;

  /// The keys of hosts that this process has destroyed, and whose objects their processes must free together.
  virtual small_vector<std::uint64_t> claim_destroyed() { return {}; }

  /// Frees those of them that all their processes have claimed. Collective over the processes whose keys are `all`,
  /// within a `blocking_section`.
  virtual void free_claimed(std::span<const std::uint64_t> /*own*/, std::span<std::uint64_t> /*all*/) {}

  /// Is called now and then by a rank that waits.
  virtual void poll() {}

  /// Ends the job on all nodes, with a failure.
  [[noreturn]] virtual void abort() = 0;

  /// Is told when a `run` begins and ends, between which the process must not exit.
  virtual void set_running(bool /*running*/) {}

  /// Runs a collective `step` of the backend's. If other processes are `involved`, they wait inside MPI and cannot be
  /// told of an exception, so one here ends the job. A memory_error passes, since all processes get it.
  template <class Step>
  auto or_abort(bool involved, Step step) try {
    return step();
  } catch (const memory_error&) {
    throw;
  } catch (const std::exception& e) {
    if (!involved) throw;
    std::fprintf(stderr, "shmwin: process %d failed while the others wait for it in MPI: %s\n", ranks.process(),
                 e.what());
    abort();
    __builtin_unreachable();
  }

  const layout ranks;
  const settings config;
  const bool oversubscribed;                    ///< The machine's ranks outnumber its processors. One value for a node.
  bool needs_polling = false;                   ///< Sleep must be short, so that `poll` is called.
  network* net = nullptr;                       ///< Null if there is one node.
  const cluster_algorithms* cluster = nullptr;  ///< Null if there is one node.
  std::shared_ptr<rank_globals> only_rank;      ///< Set if all of the process's communicators are one rank's.
  recursive_spin_lock* blocking_lock = nullptr;  ///< For a `blocking_section`. Null if the backend needs none.
  small_vector<pid_t> initial_threads;           ///< Those that the process had when the backend started its ranks.
  std::uint64_t key = 0;                         ///< Identifies the communicator: the same in all its processes.
  finalize_listener* listener = nullptr;
  std::shared_ptr<finalize_hook> on_finalize;
  std::shared_ptr<call_log> log;  ///< That of the process's first rank, for a last comparison. Null on one node.
  std::atomic<bool> is_cut_short{false};  ///< An exception or `MPI_Finalize` has cut its calls short.
};

}  // namespace shmwin::detail
