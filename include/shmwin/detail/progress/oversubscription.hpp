#pragma once

#include <sched.h>

#include <atomic>
#include <bit>
#include <cstdint>

#include <shmwin/detail/os/system.hpp>

namespace shmwin::detail {

/// Finds out whether other threads want a rank's processor. Counting processors at the start is only a first guess:
/// OpenMP binds its threads later, and other jobs come and go.
class oversubscription {
 public:
  explicit oversubscription(bool oversubscribed) { note(oversubscribed ? UINT8_MAX : 0); }

  /// How often to spin in a wait. Zero if the processor is shared.
  [[nodiscard]] int quick_spins() const { return quick_spins_.load(std::memory_order_relaxed); }

  /// Yields, and counts how many of 64 consecutive yields give the processor to another thread. Single samples would
  /// not do, since most yields run nothing even on a shared core, and ranks that wrongly spin take ten times as long. A
  /// rank that spins yields seldom, so it counts only the switches inside each yield.
  void yield() {
    constexpr unsigned run_length = 64;
    constexpr long fewest_switches = 4;
    const unsigned position = yields_.load(std::memory_order_relaxed);
    const bool is_last = position + 1 == run_length;
    const bool spins = quick_spins() != 0;
    long switches = switches_.load(std::memory_order_relaxed);
    if (spins || position == 0) switches -= forced_switches();
    ::sched_yield();
    if (spins || is_last) switches += forced_switches();
    yields_.store(is_last ? 0 : position + 1, std::memory_order_relaxed);
    switches_.store(is_last ? 0 : switches, std::memory_order_relaxed);
    if (is_last)
      note(
          static_cast<std::uint8_t>(2 * runs_.load(std::memory_order_relaxed) + (switches >= fewest_switches ? 1 : 0)));
  }

 private:
  /// `runs` has a bit for each of the latest eight counts, set if the core seemed shared. One such bit may be chance.
  void note(std::uint8_t runs) {
    runs_.store(runs, std::memory_order_relaxed);
    quick_spins_.store(std::popcount(runs) > 1 ? 0 : 32, std::memory_order_relaxed);
  }

  std::atomic<int> quick_spins_{0};
  std::atomic<unsigned> yields_{0};
  std::atomic<std::uint8_t> runs_{0};
  std::atomic<long> switches_{0};
};

}  // namespace shmwin::detail
