#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <utility>

#include <shmwin/detail/p2p/message_op.hpp>
#include <shmwin/detail/p2p/outbox.hpp>

namespace shmwin::detail {

/// A rank's receives from the private buffers of senders that did not wait, and so may have left the library.
///
/// Fragments through the inbox are more than twice as fast as cross-memory attach, but need the sender. So it sends
/// them from the front while it can, and if they stop coming, the receiver reads from the back. Both draw from one
/// counter, so no fragment is left over when they meet. Under the progress engine's lock.
class lent_buffers {
 public:
  struct loan {
    message_op* receive = nullptr;  ///< Null if this entry is free.
    int sender = 0;
    rts_payload offer{};
    shared_stream stream{};
    bool is_denied = false;
  };

  explicit lent_buffers(inbox& own) : counters_(own.stream_counters) {}

  [[nodiscard]] bool empty() const { return count_ == 0; }

  /// Null if there are too many.
  const loan* open(message_op& r, int from, const rts_payload& offer) {
    loan* const l = find(nullptr);
    if (l == nullptr) return nullptr;
    const auto counter = static_cast<std::uint32_t>(l - loans_.data());
    *l = {&r, from, offer, {counter, counters_[counter].begin()}};
    ++count_;
    quiet_since_ = clock::now();
    return l;
  }

  /// Returns the loan of a receive that has all its data, or an empty one.
  loan close(const message_op& r) {
    loan* const l = empty() ? nullptr : find(&r);
    return l != nullptr ? (--count_, std::exchange(*l, {})) : loan{};
  }

  void note_fragment() { quiet_since_ = {}; }

  /// If no fragment has come for a while, has `read(loan, interval)` copy some of a buffer, and returns that loan.
  template <class Read>
  const loan* read_some(Read read) {
    const clock::time_point now = clock::now();
    if (quiet_since_ == clock::time_point{}) quiet_since_ = now;
    if (now - quiet_since_ < patience) return nullptr;
    for (loan& l : loans_) {
      if (l.receive != nullptr && !l.is_denied && read_from_back(l, read)) return &l;
    }
    return nullptr;
  }

 private:
  using clock = std::chrono::steady_clock;

  /// Longer than a sender that is in the library takes for its first fragment, and a quarter of the shortest read.
  static constexpr std::chrono::microseconds patience{3};
  static constexpr std::size_t fragments_at_once = 16;  // so that the system call does not show

  loan* find(const message_op* r) {
    for (loan& l : loans_) {
      if (l.receive == r) return &l;
    }
    return nullptr;
  }

  /// It reads before it draws, since the kernel may refuse. What the sender draws meanwhile is written again.
  bool read_from_back(loan& l, auto read) {
    piece_counter& counter = counters_[l.stream.counter];
    const std::size_t pieces = divide_up(l.offer.bytes, outbox::fragment_size);
    std::size_t count = std::min(pieces - counter.drawn(), fragments_at_once);
    const std::size_t end = l.offer.bytes - l.receive->read_from_back;
    std::size_t first = divide_up(end, outbox::fragment_size);
    if (count == 0) return false;
    l.is_denied = !read(l, interval{(first - count) * outbox::fragment_size, end});
    for (; !l.is_denied && count != 0 && counter.draw(l.stream.copy, pieces); --count)
      l.receive->read_from_back = l.offer.bytes - --first * outbox::fragment_size;
    return true;
  }

  std::array<piece_counter, inbox::most_streams>& counters_;
  std::array<loan, inbox::most_streams> loans_;
  std::size_t count_ = 0;
  clock::time_point quiet_since_;
};

}  // namespace shmwin::detail
