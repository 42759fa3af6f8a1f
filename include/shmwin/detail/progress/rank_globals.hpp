#pragma once

#include <atomic>
#include <cstdint>

#include <shmwin/detail/base/chain.hpp>
#include <shmwin/detail/memory/window_index.hpp>
#include <shmwin/detail/os/system.hpp>
#include <shmwin/detail/progress/background_sender.hpp>
#include <shmwin/detail/progress/progress_engine.hpp>

namespace shmwin::detail {

class rank_state;

/// What one rank has in common over all its communicators. On `backend::mpi` a process has one, however often it has
/// started ranks.
struct alignas(flag_spacing) rank_globals {
  /// For a forked child, which lacks the threads that may have held them.
  void reset_locks() {
    progress.unlock();
    windows.reset_lock();
    sender.reset_after_fork();
  }

  progress_engine progress;
  background_sender sender{progress};
  chain<rank_state> states;  ///< One for each time that it started ranks. Under the progress engine's lock.
  window_index windows;
  const std::uint64_t identity = random_token();
  std::atomic<bool> is_watched{false};  ///< One of its threads has a `deadlock_watch` that publishes its wait.
};

}  // namespace shmwin::detail
