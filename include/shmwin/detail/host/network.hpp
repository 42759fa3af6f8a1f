#pragma once

#include <cstddef>
#include <cstdint>

#include <shmwin/detail/base/bytes.hpp>
#include <shmwin/detail/host/frame_pool.hpp>
#include <shmwin/detail/host/layout.hpp>
#include <shmwin/detail/host/tag_pool.hpp>

namespace shmwin::detail {

/// What a rank can leave. Its halos go on working after it has destroyed its `comm`.
enum class departure_scope : std::uint8_t { communicator, halos };

/// Carries bytes between ranks of different nodes.
class network {
 public:
  /// Names a transfer under way.
  using ticket = std::uint64_t;

  /// `send` and `receive` take at most so many bytes, so that no backend needs 64-bit counts.
  static constexpr std::size_t longest_piece = std::size_t{1} << 30U;

  /// Cuts a transfer into at least one such piece.
  template <class Start>
  static void for_each_piece(byte_span bytes, Start start) {
    for (; bytes.size() > longest_piece; bytes = bytes.subspan(longest_piece)) start(bytes.first(longest_piece));
    start(bytes);
  }

  enum class traffic : std::uint8_t {
    collectives,  ///< Has no tag: two ranks make their transfers in the same order.
    messages,     ///< The data of a long message. Its send completes only once it has been matched.
    halos,        ///< Its tag is below twice the capacity of `halo_tags`.
  };

  /// A send matches the first receive with an equal route. Tags are unique for a pair of processes.
  struct route {
    traffic kind;
    place from;
    place to;
    int tag = 0;
  };

  virtual ticket send(const route& path, byte_span bytes) = 0;

  /// The send may be shorter than `bytes`.
  virtual ticket receive(const route& path, byte_span bytes) = 0;

  /// Receives `length` bytes, and drops them.
  virtual void discard(const route& path, std::size_t length) = 0;

  /// True once, when the transfer is over.
  virtual bool finished(ticket) = 0;

  /// Starts to send a copy of a short packet, which needs no receive. Those of one pair of ranks keep their order.
  virtual ticket post(const place& from, const place& to, byte_span head, byte_span payload) = 0;

  /// Whether a posted packet will arrive without a further call of its sender.
  virtual bool is_sent(const place& from, ticket packet) = 0;

  /// Whether so many packets of `from` are unsent that an optional one should be dropped.
  virtual bool is_congested(const place& from) = 0;

  /// The next packet that has come for a rank, until the next call; or no bytes. Never waits.
  virtual byte_span fetch(const place& to) = 0;

  // A rank that has left may never read another packet. These calls tell of its departure all the same.

  enum class query_state : std::uint8_t { pending, acknowledged, departed };

  /// Asks whether `to` has left.
  virtual ticket query_departure(const place& from, const place& to, departure_scope scope) = 0;

  /// The result of such a query, which is over unless that is `pending`.
  virtual query_state poll_query(ticket query) = 0;

  /// Ends a query from `process`, for a rank that has noted whom to tell by a packet.
  virtual void acknowledge_query(const place& self, int process, departure_scope scope) = 0;

  /// Has present and future queries answered with `departed`.
  virtual void signal_departure(const place& self, departure_scope scope) = 0;

  /// The clock by which transfers take their time.
  virtual double seconds() = 0;

  virtual frame_pool& get_frames(const place& self) = 0;

  tag_pool message_tags;  ///< The sender chooses.
  tag_pool halo_tags;     ///< One of the two neighbours chooses.

 protected:
  network(int message_tag_count, int halo_tag_count) : message_tags(message_tag_count), halo_tags(halo_tag_count) {}
  ~network() = default;
};

}  // namespace shmwin::detail
