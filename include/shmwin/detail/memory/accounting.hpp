#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include <shmwin/detail/base/text.hpp>
#include <shmwin/detail/os/limits.hpp>
#include <shmwin/errors.hpp>

namespace shmwin::detail {

[[noreturn, gnu::cold]] inline void out_of_memory(std::size_t asked, const headroom& room) {
  raise<memory_error>({"out of memory: ", byte_count(asked), " asked for, but ", byte_count(room.bytes), " free ",
                       room.where, "; ", room.remedy});
}

/// The bytes of a node's windows and tables. In shared memory, and zero at first. The counts order nothing.
struct memory_accounting {
  alignas(flag_spacing) std::atomic<std::size_t> used;
  std::atomic<std::size_t> reserved;
  std::atomic<std::size_t> peak;
  std::atomic<std::int64_t> allowance;  ///< What may be committed before the system's limits are read again.

  /// Throws memory_error, and changes nothing, if `used` would pass the limit.
  void charge(std::size_t bytes, std::size_t limit) {
    std::size_t before = used.load();
    do {
      if (limit != 0 && bytes > limit - std::min(before, limit)) {
        out_of_memory(bytes, {limit - std::min(before, limit), "under options::memory_limit",
                              "raise that option or SHMWIN_MEMORY_LIMIT, or ask for less"});
      }
    } while (!used.compare_exchange_weak(before, before + bytes));
  }

  void refund(std::size_t bytes) { used.fetch_sub(bytes); }

  /// Is called once a charge has turned into pages, so that a failed attempt leaves no mark.
  void note_peak() {
    const std::size_t now = used.load();
    for (std::size_t high = peak.load(); high < now && !peak.compare_exchange_weak(high, now);) {
    }
  }

  /// Whether the system has so many bytes of new pages. Reading its limits takes some 50 us, so a part of what they
  /// leave is taken on trust.
  [[nodiscard]] bool has_room_for(std::size_t fresh, bool in_shm) {
    const auto signed_bytes = static_cast<std::int64_t>(fresh);
    return fresh == 0 || allowance.fetch_sub(signed_bytes) >= signed_bytes || renew(fresh, in_shm);
  }

 private:
  [[gnu::cold]] bool renew(std::size_t fresh, bool in_shm) {
    constexpr std::size_t largest_allowance = std::size_t{8} << 20U;
    const std::size_t room = memory_headroom(in_shm).bytes;
    allowance.store(static_cast<std::int64_t>(std::min((room - std::min(fresh, room)) / 8, largest_allowance)));
    return fresh <= room;
  }
};

}  // namespace shmwin::detail
