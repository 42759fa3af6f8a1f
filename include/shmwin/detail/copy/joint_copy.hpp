#pragma once

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include <shmwin/detail/base/arithmetic.hpp>
#include <shmwin/detail/copy/piece_counter.hpp>

namespace shmwin::detail {

inline std::size_t piece_count(std::size_t bytes) { return std::clamp<std::size_t>(bytes >> 16U, 2, 16); }

/// One side of a copy that two ranks share, from its front and from its back. It calls `copy(interval)` for its next
/// piece whenever `draw()` says that one is left, and returns false as soon as that does.
template <class Draw, class Copy>
bool copy_drawn_pieces(std::size_t bytes, bool from_front, Draw draw, Copy copy) {
  const std::size_t pieces = piece_count(bytes);
  const std::size_t length = round_up(divide_up(bytes, pieces), flag_spacing);
  for (std::size_t i = 0; draw(); ++i) {
    if (!copy(interval{0, bytes}.part((from_front ? i : pieces - 1 - i) * length, length))) return false;
  }
  return true;
}

/// Lets the sender of a long message help its receiver to copy it, if the sender happens to be waiting. The receiver
/// takes pieces from the front and the helper from the back, so the receiver never needs the helper to turn up.
/// One for each receiver, in shared memory, and zero at first.
///
/// The helper counts each piece that it drew in `helped`, by a release that the receiver acquires.
class joint_copy {
 public:
  /// Below this, the packet that asks for help costs what the help saves.
  static constexpr std::size_t shortest = std::size_t{48} << 10U;

  /// Returns the copy's number.
  std::uint32_t begin() {
    helped_.store(0, std::memory_order_relaxed);
    return draws_.begin();  // the request for help publishes both
  }

  /// The receiver's side. `copy(interval)` returns false if it fails, and so does this.
  template <class Copy>
  [[nodiscard]] bool receive(std::uint32_t number, std::size_t bytes, Copy copy) {
    bool copied = true;
    std::size_t mine = 0;
    std::size_t end = 0;
    copy_drawn_pieces(
        bytes, true, [&] { return draws_.draw(number, piece_count(bytes)); },
        [&](interval piece) {
          copied = copied && copy(piece);
          return ++mine, end = piece.end, true;  // it draws the rest even so, since the helper is counted against them
        });
    while (helped_.load(std::memory_order_acquire) % failure != piece_count(bytes) - mine) ::sched_yield();
    return copied && (helped_.load(std::memory_order_relaxed) < failure || copy({end, bytes}));
  }

  /// `copy` must not throw.
  template <class Copy>
  void help(std::uint32_t number, std::size_t bytes, Copy copy) {
    copy_drawn_pieces(
        bytes, false, [&] { return draws_.draw(number, piece_count(bytes)); },
        [&](interval piece) {
          const bool copied = copy(piece);
          helped_.fetch_add(copied ? 1 : 1 + failure, std::memory_order_release);
          return copied;
        });
  }

 private:
  static constexpr std::size_t failure = 1U << 16U;

  piece_counter draws_;
  std::atomic<std::size_t> helped_;
};

}  // namespace shmwin::detail
