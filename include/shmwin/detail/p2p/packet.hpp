#pragma once

#include <cstddef>
#include <cstdint>

#include <shmwin/detail/base/array_shape.hpp>

namespace shmwin::detail {

/// What one rank's mailbox sends to another's, ahead of `bytes` of payload.
struct packet {
  enum class type : std::uint8_t {
    eager,      ///< A whole message.
    rts,        ///< Request to send a long message, which waits in the sender's buffer.
    cts,        ///< Clear to send: the receiver does not have that buffer mapped.
    fragment,   ///< The next piece of the data that follows a `cts`.
    help,       ///< The receiver is reading that buffer, and the sender may write from the other end.
    fin,        ///< The receiver has finished with that buffer.
    ping,       ///< Asks for a `fin`, which shows that all earlier packets have arrived.
    departure,  ///< The sender has destroyed its end of a communicator.
    watch,      ///< Asks for a `departure` when the receiver has left.
    digest,     ///< Lists the sender's latest calls, to find a mismatch.
    probe,      ///< Follows the waits of ranks across nodes, to find a deadlock.
    hold,       ///< Asks the receiver to send no messages for `tag` milliseconds. Zero ends that.
  };

  /// A control packet.
  static packet about(std::uint64_t subject, type kind) { return {subject, 0, 0, kind}; }

  [[nodiscard]] std::size_t bytes() const { return low_bytes + (std::size_t{high_bytes} << 16U); }
  void set_bytes(std::size_t count) {
    low_bytes = static_cast<std::uint16_t>(count);
    high_bytes = static_cast<std::uint8_t>(count >> 16U);
  }

  /// A message's communicator, or else an operation as its owner's pointer. With an alignment of 8, the packet's tail
  /// padding would leave no space for 32 bytes of data in an inbox's cell.
  [[gnu::packed, gnu::aligned(4)]] std::uint64_t subject;
  int source;  ///< In that communicator.
  int tag;
  type kind;
  std::uint8_t high_bytes = 0;  // with a 32-bit length, 32 bytes of data would not fit a cell
  std::uint16_t low_bytes = 0;
  int origin = 0;       ///< The sender's rank among those that the backend started.
  array_shape shape{};  ///< Of a message's buffer.
};

static_assert(sizeof(packet) == 28);

}  // namespace shmwin::detail
