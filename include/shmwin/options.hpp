#pragma once

#include <chrono>
#include <cstddef>

namespace shmwin {

class observer;

/// Settings of a set of ranks. A member left at zero is taken from its environment variable, if that is set.
struct options {
  /// Bounds any wait that makes no progress; none by default. `SHMWIN_TIMEOUT`, in seconds.
  std::chrono::milliseconds timeout{0};

  /// Cuts real nodes into smaller ones of this many processes. `SHMWIN_PROCESSES_PER_NODE`.
  int processes_per_node = 0;

  /// Bytes of window and table memory per node. `SHMWIN_MEMORY_LIMIT`.
  std::size_t memory_limit = 0;

  /// Is told of every operation by every rank of this process, and must outlive the ranks.
  /// `SHMWIN_STATS=1` and `SHMWIN_TRACE=FILE`.
  shmwin::observer* observer = nullptr;
};

}  // namespace shmwin
