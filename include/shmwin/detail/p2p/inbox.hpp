#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include <shmwin/detail/base/arithmetic.hpp>
#include <shmwin/detail/base/bytes.hpp>
#include <shmwin/detail/copy/joint_copy.hpp>
#include <shmwin/detail/copy/output_writer.hpp>
#include <shmwin/detail/copy/peer_writer.hpp>
#include <shmwin/detail/os/processor.hpp>
#include <shmwin/detail/p2p/packet.hpp>

namespace shmwin::detail {

/// One rank's bounded queue of packets, in shared memory, and zero at first. Any rank of the node writes; one reads.
///
/// A position counts cells in its low half and lines of `data` in its high half. A sender claims one cell and its
/// lines by a compare-and-swap on `tail`, fills them, and publishes them by a release of the cell's number, which the
/// reader acquires. The reader frees them by a release of `head`, which a sender acquires before it reuses them.
class inbox {
 public:
  static constexpr std::size_t longest_payload = std::size_t{128} << 10U;

  /// Any packets fit that stay within both of these, whatever their lengths.
  static constexpr std::uint32_t most_packets = 1024;
  static constexpr std::size_t most_bytes = std::size_t{256} << 10U;

  /// Aligned as a whole, or clang calls libatomic for it.
  struct alignas(std::uint64_t) position {
    std::uint32_t cell;
    std::uint32_t line;
  };

  /// False if there is no room. `seen` is the sender's own note of the head, which saves it from reading that.
  [[nodiscard]] bool push(const packet& p, const std::byte* payload, std::atomic<position>& seen) {
    position at = tail_.load(std::memory_order_relaxed);
    position next{};
    const std::uint32_t lines = lines_for(p.bytes(), at, seen);
    do {
      next = after(at, lines);
      if (!fits(seen.load(std::memory_order_acquire), next)) {
        const position head = head_.load(std::memory_order_acquire);
        seen.store(head, std::memory_order_release);
        at = tail_.load(std::memory_order_relaxed);  // the head may have passed the tail that was read before it
        next = after(at, lines);
        if (!fits(head, next)) return false;
      }
    } while (!tail_.compare_exchange_weak(at, next, std::memory_order_relaxed));
    queue_cell& l = cells_[at.cell % cell_count];
    static thread_local peer_writer write;
    write(payload_of(l, next, lines), payload, p.bytes());
    if (lines != 0) store(l.payload.data(), lines);
    l.head = p;
    l.number.store(next.cell, std::memory_order_release);

    // The next packet is likely to be as long as this one, so its cache lines are fetched for writing now. The reader
    // prefetches three cells ahead, so the next cell is fetched a second time. Without that a `sendrecv` takes half as
    // long again.
    prefetch_for_writing(&cells_[(at.cell + 4) % cell_count]);
    prefetch_for_writing(&cells_[(at.cell + 1) % cell_count]);
    for (std::uint32_t i = 0; p.bytes() <= longest_prefetched && next.line != at.line && i * line_size < p.bytes();
         ++i) {
      prefetch_for_writing(&data_[(next.line + i) % line_count * line_size]);
    }
    return true;
  }

  [[nodiscard]] bool has_mail() const {
    const std::uint32_t first = head_.load(std::memory_order_relaxed).cell;
    return cells_[first % cell_count].number.load(std::memory_order_acquire) == first + 1;
  }

  /// The oldest packet, which `has_mail` has seen.
  [[nodiscard]] const packet& first() const {
    return cells_[head_.load(std::memory_order_relaxed).cell % cell_count].head;
  }

  /// Passes it to `read(packet, payload)`, and frees it.
  template <class Read>
  void pop(Read read) {
    const position at = head_.load(std::memory_order_relaxed);
    queue_cell& l = cells_[at.cell % cell_count];
    const packet p = l.head;
    const std::uint32_t lines = p.bytes() <= sizeof l.payload ? 0 : load<std::uint32_t>(l.payload.data());
    const position next = after(at, lines);
    const byte_span payload{payload_of(l, next, lines), p.bytes()};
    prefetch_start(payload.data(), payload.size());
    __builtin_prefetch(&cells_[(at.cell + 3) % cell_count]);
    read(p, payload);
    head_.store(next, std::memory_order_release);
  }

  /// For the long messages whose copying the reader shares with their senders: one that is mapped, and some streams.
  static constexpr std::size_t most_streams = 32;
  joint_copy joint;
  std::array<piece_counter, most_streams> stream_counters;

 private:
  static constexpr std::uint32_t cell_count = most_packets;
  static constexpr std::uint32_t line_count = 8192;
  static constexpr std::uint32_t most_padded_lines = 1024;

  struct alignas(line_size) queue_cell {
    packet head;
    std::atomic<std::uint32_t> number;
    std::array<std::byte, 32> payload;  // or if that is in the ring, how many lines it has there
  };
  static_assert(sizeof(queue_cell) == line_size && std::atomic<position>::is_always_lock_free);

  // Beside the promised bytes, the ring has room for rounding each payload to lines, for padding, and for one wrap.
  static_assert(most_bytes + cell_count * line_size + most_padded_lines * line_size + longest_payload <=
                line_count * line_size);

  /// While the ring is nearly empty, a payload of many lines is padded to whole pages. Otherwise the reader's
  /// prefetcher runs on into the next one's lines just before they are written, and a round trip of 1 KiB takes half as
  /// long again.
  std::uint32_t lines_for(std::size_t bytes, position tail, std::atomic<position>& seen) const {
    if (bytes <= sizeof(queue_cell::payload)) return 0;
    const auto packed = static_cast<std::uint32_t>(divide_up(bytes, line_size));
    if (packed <= 8) return packed;
    const auto padded = static_cast<std::uint32_t>(round_up(packed, 4096 / line_size));
    if (tail.cell % 8 == 0) seen.store(head_.load(std::memory_order_acquire), std::memory_order_release);
    return tail.line - seen.load(std::memory_order_relaxed).line + (padded - packed) <= most_padded_lines ? padded
                                                                                                          : packed;
  }

  /// A payload that would wrap around begins at the start of the ring instead.
  static position after(position at, std::uint32_t lines) {
    const std::uint32_t left = line_count - at.line % line_count;
    return {at.cell + 1, at.line + lines + (lines > left ? left : 0)};
  }

  static bool fits(position head, position end) {
    return end.cell - head.cell <= cell_count && end.line - head.line <= line_count;
  }

  std::byte* payload_of(queue_cell& l, position end, std::uint32_t lines) {
    return lines == 0 ? l.payload.data() : &data_[(end.line - lines) % line_count * line_size];
  }

  alignas(flag_spacing) std::atomic<position> tail_;
  alignas(flag_spacing) std::atomic<position> head_;
  alignas(flag_spacing) std::array<queue_cell, cell_count> cells_;
  std::array<std::byte, line_count * line_size> data_;
};

}  // namespace shmwin::detail
