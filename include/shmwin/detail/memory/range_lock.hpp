#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <mutex>
#include <span>

#include <shmwin/detail/base/arithmetic.hpp>
#include <shmwin/detail/base/small_vector.hpp>
#include <shmwin/detail/base/spin_lock.hpp>

namespace shmwin::detail {

/// One rank's means to exclude the node's other ranks from a range of positions, while it updates that.
///
/// Each rank has a lock, and publishes the last few ranges that it has updated. On publishing one it looks for the
/// ranks with an overlapping range, and from then on takes their locks too, in ascending order. The ranges are accessed
/// with sequential consistency, so of two ranks that overlap at least one knows it. A rank that overlaps nobody takes
/// only its own lock, whose cache line stays with it.
class range_lock {
 public:
  static constexpr std::size_t range_count = 8;

  /// In shared memory, and zero at first.
  struct shared_state {
    alignas(flag_spacing) spin_lock lock;
    alignas(flag_spacing) std::array<std::atomic<std::size_t>, range_count> begins;
    std::array<std::atomic<std::size_t>, range_count> ends;
  };

  /// `states` are those of the node's ranks, and `local` is the caller's.
  range_lock(std::span<shared_state> states, std::size_t local) : states_(states), local_(local) {}

  /// Calls `update()` while no other rank does so for a range that overlaps `positions`.
  template <class Update>
  void run_exclusively(interval positions, const Update& update) {
    for (;;) {
      std::unique_lock guard{states_[local_].lock};
      const entry& known = find_or_publish(positions);
      if (known.ranks.size() == 1) [[likely]]
        return update();
      const small_vector<std::size_t> ranks = known.ranks;
      guard.unlock();
      const multiple_guard all{states_, ranks};
      // Another thread of this rank may have replaced the entry in between.
      if (known.positions == positions && std::ranges::equal(known.ranks, ranks)) return update();
    }
  }

 private:
  /// Under the rank's own lock.
  struct entry {
    interval positions;
    small_vector<std::size_t> ranks;  // whose locks it needs, ascending
  };

  class multiple_guard {
   public:
    multiple_guard(std::span<shared_state> states, std::span<const std::size_t> ranks)
        : states_(states), ranks_(ranks) {
      for (const std::size_t rank : ranks_) states_[rank].lock.lock();
    }
    multiple_guard(const multiple_guard&) = delete;
    multiple_guard& operator=(const multiple_guard&) = delete;
    ~multiple_guard() {
      for (const std::size_t rank : ranks_) states_[rank].lock.unlock();
    }

   private:
    std::span<shared_state> states_;
    std::span<const std::size_t> ranks_;
  };

  const entry& find_or_publish(interval positions) {
    for (const entry& known : entries_) {
      if (known.positions == positions) return known;
    }
    return publish(positions);
  }

  [[gnu::noinline]] const entry& publish(interval positions) {
    const std::size_t slot = publish_count_++ % range_count;
    entry& added = entries_[slot];
    added = {};
    states_[local_].begins[slot] = positions.begin;
    states_[local_].ends[slot] = positions.end;
    for (std::size_t rank = 0; rank < states_.size(); ++rank) {
      bool overlaps = rank == local_;
      for (std::size_t i = 0; i < range_count; ++i)
        overlaps = overlaps || !(positions & interval{states_[rank].begins[i], states_[rank].ends[i]}).empty();
      if (overlaps) added.ranks.push_back(rank);
    }
    added.positions = positions;
    return added;
  }

  std::span<shared_state> states_;
  std::size_t local_;
  std::array<entry, range_count> entries_;
  std::size_t publish_count_ = 0;
};

}  // namespace shmwin::detail
