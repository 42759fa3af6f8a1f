#pragma once

#include <chrono>

#include <shmwin/detail/base/bytes.hpp>

namespace shmwin::detail {

struct packet;
class wait_target;

/// Finds mismatches and deadlocks that involve other nodes, for one rank. It is called under the progress engine's
/// lock.
class cluster_watch {
 public:
  virtual ~cluster_watch() = default;

  /// A `digest` or a `probe` that has come for the rank.
  virtual void handle(const packet& p, byte_span payload) = 0;

  /// Is called between any two polls of a wait that has slept for a while, and then once with null.
  virtual void tick(const wait_target* what, std::chrono::steady_clock::time_point now) = 0;
};

}  // namespace shmwin::detail
