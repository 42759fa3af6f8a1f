#pragma once

#include <pthread.h>
#include <sched.h>

#include <atomic>
#include <cstdint>

#include <shmwin/detail/os/thread_fence.hpp>

namespace shmwin::detail {

/// Keeps a rank's pushes to a window, from any threads, apart from the part of a collective call that counts and moves
/// elements. The gate is closed only once all members have entered the call, so a push never waits for a late rank.
///
/// Both counters only grow. A push acquires the release of `open`, and `close` acquires the releases of the pushes.
///
/// The gate is biased to the thread that made the window, its owner. As long as only that thread makes the collective
/// calls, its pushes cannot overlap one, and pass without touching the counters.
class push_gate {
 public:
  /// While one lives, the gate does not finish closing.
  class passage {
   public:
    explicit passage(push_gate& gate) : gate_(gate), is_owner_(gate.try_enter_as_owner()) {
      while (!is_owner_ && (gate_.entries_.fetch_add(2, std::memory_order_acquire) & closed_bit) != 0) [[unlikely]] {
        gate_.exits_.fetch_add(2, std::memory_order_release);
        while (gate_.is_closed()) ::sched_yield();
      }
    }
    passage(const passage&) = delete;
    passage& operator=(const passage&) = delete;
    ~passage() {
      if (is_owner_) {
        gate_.is_owner_pushing_.store(false, std::memory_order_release);
      } else {
        gate_.exits_.fetch_add(2, std::memory_order_release);
      }
    }

   private:
    push_gate& gate_;
    const bool is_owner_;
  };

  /// For the start of a collective call. If the caller is not the owner, it ends the bias for good.
  void revoke_foreign_bias() {
    const pthread_t owner = owner_.load(std::memory_order_relaxed);
    if (owner == no_owner || owner == ::pthread_self()) return;
    owner_.store(no_owner, std::memory_order_relaxed);
    fence_all_threads();
    while (is_owner_pushing_.load(std::memory_order_acquire)) ::sched_yield();
  }

  /// For `close`: stands for the pushes that are complete now.
  [[nodiscard]] std::uint64_t get_exit_count() const { return exits_.load(std::memory_order_acquire); }

  [[nodiscard]] bool is_closed() const { return (entries_.load(std::memory_order_relaxed) & closed_bit) != 0; }

  /// Waits for the pushes under way, and returns what `get_exit_count` would be after them.
  std::uint64_t close() {
    const std::uint64_t entry_count = entries_.fetch_or(closed_bit, std::memory_order_relaxed) & ~closed_bit;
    while (get_exit_count() != (entries_.load(std::memory_order_relaxed) & ~closed_bit)) ::sched_yield();
    return entry_count;
  }

  void open() {
    if (is_closed()) entries_.fetch_and(~closed_bit, std::memory_order_release);
  }

 private:
  static constexpr std::uint64_t closed_bit = 1;
  static constexpr pthread_t no_owner{};

  bool try_enter_as_owner() {
    if (owner_.load(std::memory_order_relaxed) != ::pthread_self()) return false;
    is_owner_pushing_.store(true, std::memory_order_relaxed);
    std::atomic_signal_fence(std::memory_order_seq_cst);  // pairs with `fence_all_threads`
    if (owner_.load(std::memory_order_relaxed) != no_owner) return true;
    is_owner_pushing_.store(false, std::memory_order_release);
    return false;
  }

  std::atomic<pthread_t> owner_{can_fence_all_threads() ? ::pthread_self() : no_owner};
  std::atomic<bool> is_owner_pushing_{false};

  std::atomic<std::uint64_t> entries_{0};
  std::atomic<std::uint64_t> exits_{0};
};

}  // namespace shmwin::detail
