#pragma once

#include <pthread.h>
#include <sched.h>

#include <atomic>
#include <utility>

namespace shmwin::detail {

/// A lock for the threads of one process, which its owner may take again. Unlocking is a plain store.
class recursive_spin_lock {
 public:
  bool try_lock() {
    const pthread_t self = ::pthread_self();
    pthread_t owner{};
    if (!owner_.compare_exchange_strong(owner, self, std::memory_order_acquire) && owner != self) return false;
    ++depth_;
    return true;
  }

  void lock() {
    while (!try_lock()) ::sched_yield();
  }

  void unlock() {
    if (--depth_ == 0) owner_.store({}, std::memory_order_release);
  }

  /// If the caller owns the lock, lets other threads take it for a moment.
  void yield_if_owned() {
    if (owner_.load(std::memory_order_relaxed) != ::pthread_self()) return;
    const int depth = std::exchange(depth_, 0);
    owner_.store({}, std::memory_order_release);
    ::sched_yield();
    lock();
    depth_ = depth;
  }

 private:
  std::atomic<pthread_t> owner_{};
  int depth_ = 0;
};

}  // namespace shmwin::detail
