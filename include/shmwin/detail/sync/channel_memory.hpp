#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include <shmwin/detail/base/arithmetic.hpp>
#include <shmwin/detail/host/layout.hpp>
#include <shmwin/detail/memory/footprint.hpp>
#include <shmwin/detail/progress/departure.hpp>
#include <shmwin/detail/sync/history.hpp>

namespace shmwin::detail {

/// The fan-in of the tree that synchronises a large node, and of the tree in which every reduction combines.
inline constexpr int fan_in = 8;

/// A flag, with a call's signature and a small payload in the same cache line.
struct alignas(flag_spacing) flag_line {
  static constexpr std::size_t capacity = 112;
  static constexpr std::size_t first_line = 48;  ///< How much of the payload shares the flag's cache line.
  static constexpr std::size_t alignment = 16;

  std::atomic<std::uint64_t> step;
  std::uint64_t chain;  ///< A hash of the signatures of all calls so far.
  alignas(alignment) std::array<std::byte, capacity> payload;
};

/// One rank's part of a channel, in shared memory, and zero at first. `channel` has the protocol.
struct channel_memory {
  static constexpr std::size_t flag_count = 64;
  static constexpr std::size_t tree_levels = 3;  // above the lowest
  static constexpr std::size_t slot_count = 8;
  static constexpr std::size_t slot_size = slot_bytes;

  /// How many steps a member that needs nobody's data may be ahead. It checks the flag lines of steps that far back,
  /// while the others may be as far ahead of it, so the rings are more than twice as long.
  static constexpr std::uint64_t run_ahead = 30;
  static_assert(2 * run_ahead + 2 < flag_count && flag_count == history::depth);
  static_assert(fan_in * fan_in * fan_in * fan_in >= most_ranks_per_node);

  /// Consecutive steps lie far apart, or a reader's prefetcher would take flag lines away just before they are written.
  static constexpr std::size_t place_of(std::uint64_t step) { return step * 27 % flag_count; }
  [[nodiscard]] flag_line& flag_for(std::uint64_t step) { return flags[place_of(step)]; }
  [[nodiscard]] flag_line& shadow_for(std::uint64_t step) { return shadows[place_of(step)]; }

  /// The footprint of the call that begins at `step`, published by a release of that. `overlap_check` has the protocol.
  struct alignas(flag_spacing) posted_footprint {
    std::atomic<std::uint64_t> step;
    std::uint64_t array;
    std::uint32_t written_count;
    std::uint32_t range_count;
    bool leaves_own_segments;
    std::atomic<std::uint32_t> phase;  ///< For a long footprint, which is posted in chunks.
    std::array<interval, footprint::max_posted_ranges> ranges;
  };
  [[nodiscard]] posted_footprint& footprint_for(std::uint64_t step) { return footprints[step % footprints.size()]; }

  /// For memory that has been used before. Nobody reads a slot that has not been written.
  void clear() { std::memset(static_cast<void*>(this), 0, offsetof(channel_memory, slots)); }

  std::array<flag_line, flag_count> flags;
  std::array<flag_line, flag_count> shadows;
  std::array<std::array<flag_line, 2>, tree_levels> relays;
  alignas(flag_spacing) std::atomic<departure> gone;
  std::array<posted_footprint, run_ahead + 2> footprints;
  alignas(flag_spacing) history log;
  alignas(slot_alignment) std::array<std::array<std::byte, slot_size>, slot_count> slots;
};

}  // namespace shmwin::detail
