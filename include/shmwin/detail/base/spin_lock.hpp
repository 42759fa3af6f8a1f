#pragma once

#include <sched.h>
#include <atomic>

namespace shmwin::detail {

/// A lock that is almost never contended. Unlocking is a plain store, which halves the cost of `std::mutex`.
class spin_lock {
 public:
  bool try_lock() { return !held_.exchange(true, std::memory_order_acquire); }
  void lock() {
    while (!try_lock()) ::sched_yield();
  }
  void unlock() { held_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool> held_{false};
};

}  // namespace shmwin::detail
