#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>

#include <shmwin/detail/base/arithmetic.hpp>
#include <shmwin/detail/memory/slabs.hpp>
#include <shmwin/detail/os/pages.hpp>

// The blocks of a pool, and what a node's members write down about those that they hold together.
namespace shmwin::detail {

/// Larger blocks have pages of their own. malloc draws the same line.
inline constexpr std::size_t largest_small_block = std::size_t{128} << 10U;

struct block {
  enum class kind : std::uint8_t {
    small,    ///< Shares pages with others, which `page_runs` counts.
    record,   ///< The same, but with no data, since it outlasts its window's.
    whole,    ///< Has pages of its own, which its users commit at once.
    sparse,   ///< The same, but they may commit only a part.
    growing,  ///< The same, and it gets more addresses than it asks for if there are enough.
  };

  /// With the size rounded up. A block for data is small if it can be, unless it is `sparse`.
  static block of(std::size_t bytes, kind is) {
    const bool is_small = bytes <= largest_small_block && (is == kind::whole || is == kind::growing);
    block made{0, 0, is_small ? kind::small : is};
    made.bytes = round_up(bytes, made.is_paged() ? page_size() : flag_spacing);
    return made;
  }

  [[nodiscard]] bool is_paged() const { return is >= kind::whole; }

  /// A paged block begins anywhere within so many more addresses. Arrays that lie a large power of two apart evict each
  /// other from the caches, which costs a stencil a quarter of its speed.
  [[nodiscard]] std::size_t leeway() const { return round_up(std::min(bytes / 8, std::size_t{1} << 20U), page_size()); }

  address at = 0;
  std::size_t bytes = 0;
  kind is = kind::small;
  std::uint32_t lead = 0;  ///< How much of the leeway lies before it.
};

/// The pages for some bytes of the paged block at `base`. Parts that follow each other have none in common.
inline interval pages_of(address base, interval part) {
  const std::size_t mask = page_size() - 1;
  if (part.empty()) return {};
  return {(part.begin == 0 ? base : base + part.begin + mask) & ~mask, (base + part.end + mask) & ~mask};
}

/// One member's part of a window. Its owner writes it, inside collective calls; pushes also change the atomic words.
struct alignas(flag_spacing) segment_record {
  /// The bytes of the block at `base` that the member has committed.
  [[nodiscard]] interval share() const { return {offset, offset + committed.load(std::memory_order_relaxed)}; }

  /// The pages of its own block beyond those.
  [[nodiscard]] interval spare_pages() const { return pages_of(base, {share().end, memory.bytes}); }

  block memory;   ///< A block that the members share is recorded as the first one's.
  block dropped;  ///< What the segment has given up in this call, until the leader has freed it.
  address base;
  std::size_t offset;
  std::atomic<std::size_t> committed;           ///< Bytes.
  std::size_t dropped_bytes;                    ///< Those of `dropped` that were committed.
  std::size_t most;                             ///< The elements that a stable segment may have.
  std::array<std::atomic<std::size_t>, 2> end;  ///< A stable segment's size with its pushes; see `growable_segments`.
  int home;                                     ///< The NUMA node of its pages.
  bool is_paged;                                ///< Those are its own.
  std::atomic<bool> has_strays;                 ///< Pushes may have committed pages beyond its share.
};

/// What the members share about one window, or about a communicator's channels. A `segment_record` for each follows it.
struct alignas(flag_spacing) window_record {
  static block block_for(std::size_t members) {
    return block::of(sizeof(window_record) + members * sizeof(segment_record), block::kind::record);
  }

  [[nodiscard]] std::span<segment_record> segments() {
    return {reinterpret_cast<segment_record*>(this + 1), index(members)};
  }

  std::atomic<int> users;
  int members;
  int arena;       ///< The one whose addresses its blocks have.
  bool is_window;  ///< So its bytes count as used.
  address own;
  address next_returned;
};

}  // namespace shmwin::detail
