#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include <shmwin/detail/base/arithmetic.hpp>

namespace shmwin::detail {

/// Deals out the pieces of one copy after another to the two ranks that share it. One works from the front and one from
/// the back, so each knows which piece it has drawn. In shared memory, and zero at first.
///
/// It holds the number of the current copy and how many pieces have been drawn. A rank that comes late finds another
/// number or no piece left. It orders nothing: the packet that names a copy publishes its start.
class alignas(flag_spacing) piece_counter {
 public:
  /// Returns the copy's number.
  std::uint32_t begin() {
    const auto number = static_cast<std::uint32_t>(word_.load(std::memory_order_relaxed) >> 32U) + 1;
    word_.store(std::uint64_t{number} << 32U, std::memory_order_relaxed);
    return number;
  }

  /// For the rank that began the copy.
  [[nodiscard]] std::size_t drawn() const { return word_.load(std::memory_order_relaxed) & UINT32_MAX; }

  [[nodiscard]] bool draw(std::uint32_t number, std::size_t pieces) {
    std::uint64_t seen = word_.load(std::memory_order_relaxed);
    do {
      if (seen - (std::uint64_t{number} << 32U) >= pieces) return false;
    } while (!word_.compare_exchange_weak(seen, seen + 1, std::memory_order_relaxed));
    return true;
  }

  /// For the piece that the caller has just drawn, without which the copy cannot have ended.
  void put_back() { word_.fetch_sub(1, std::memory_order_relaxed); }

 private:
  std::atomic<std::uint64_t> word_;
};

}  // namespace shmwin::detail
