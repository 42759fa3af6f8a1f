#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <mutex>
#include <thread>

#include <shmwin/detail/base/arithmetic.hpp>
#include <shmwin/detail/base/function_ref.hpp>
#include <shmwin/detail/base/recursive_spin_lock.hpp>

namespace shmwin::detail {

/// The scope in which a thread may make a backend's blocking collective calls, such as `MPI_Comm_create_group`.
///
/// Below `MPI_THREAD_MULTIPLE` such a call keeps the process's other threads out of MPI. Two threads that made them
/// in opposite orders in two processes would deadlock, and a late process would stall unrelated communicators. So the
/// participants first agree, without blocking, that each holds its process's lock. Then all are about to make the same
/// call, and it waits for nothing else.
class blocking_section {
 public:
  /// Collective. `lock` is null if the caller needs none. `holds_on_all(condition)` is the logical and over the
  /// participants, and `seed` is the same on all of them.
  blocking_section(recursive_spin_lock* lock, std::uint64_t seed, function_ref<bool(bool)> holds_on_all) {
    for (unsigned attempt = 0;; ++attempt) {
      if (lock != nullptr) guard_ = std::unique_lock{*lock, std::try_to_lock};
      if (holds_on_all(lock == nullptr || guard_.owns_lock())) return;
      guard_ = {};
      // All participants back off for the same time, which differs from that of the competing call.
      const std::uint64_t max_backoff = std::uint64_t{50} << std::min(attempt, 10U);
      std::this_thread::sleep_for(std::chrono::microseconds{mix(mix(0, seed), attempt) % max_backoff});
    }
  }

 private:
  std::unique_lock<recursive_spin_lock> guard_;
};

}  // namespace shmwin::detail
