#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>

#include <shmwin/detail/base/heap_bytes.hpp>
#include <shmwin/detail/copy/copy.hpp>
#include <shmwin/detail/erased/message_buffer.hpp>
#include <shmwin/detail/memory/pool_view.hpp>
#include <shmwin/detail/p2p/inbox.hpp>
#include <shmwin/detail/p2p/match_queue.hpp>
#include <shmwin/detail/progress/request_state.hpp>
#include <shmwin/detail/sync/call_report.hpp>

namespace shmwin::detail {

struct network_transfer;

/// A send or a receive, as its mailbox sees it. `key.source` is the other rank, whichever it is.
struct message_op : request_state, matchable {
  /// "recv(rank 1, tag 5) at ring.cpp:12"
  [[nodiscard, gnu::cold]] std::string describe() const override {
    return text({nonblocking ? "i" : "", name_of(kind), "(",
                 key.source == any_source ? "any rank" : text({"rank ", key.source}), ", ",
                 key.tag == any_tag ? "any tag" : text({"tag ", key.tag}), ") at ", line_of(site)});
  }

  [[nodiscard]] bool may_use(const lingering_window& window) const override { return window.contains(data.data()); }

  operation kind = operation::recv;
  bool nonblocking = false;
  bool unmatched = false;  ///< It is a posted receive that no message has matched.
  bool may_cross = false;  ///< The other rank is on another node, or may be.
  bool is_copy = false;    ///< It stands in for a send of the rank to itself, and belongs to the mailbox.
  call_site site;
  pool_view windows{};  ///< Of its communicator.
  byte_span data;
  array_shape shape;
  network_transfer* transfer = nullptr;  ///< Set while the network carries a long message's data.
  std::size_t element_size = 1;
  std::size_t received = 0;        ///< In bytes, of fragments.
  std::size_t read_from_back = 0;  ///< In bytes, of a buffer that its sender has lent.
};

inline match_key key_of(const packet& message) { return {message.subject, message.source, message.tag}; }

/// Writes the status of receiving a message of `bytes` into `buffer`, and says whether they are whole elements that
/// fit.
inline bool fits(const packet& message, std::size_t bytes, const message_buffer& buffer, status& got) {
  got = {message.source, message.tag, bytes == buffer.element_size ? 1 : bytes / buffer.element_size};
  return bytes <= buffer.bytes.size() && got.count * buffer.element_size == bytes &&
         buffer.shape.matches(message.shape);
}

/// The payload of a request to send.
struct rts_payload {
  std::uint64_t send;  ///< The sender's operation; between nodes, the tag of the data.
  address where;       ///< Null if the receiver is to ask for the contents.
  std::size_t bytes;
};

/// An eager message or a request to send that no receive has matched yet.
struct unexpected_message : matchable {
  unexpected_message(const packet& p, byte_span payload) : head(p) {
    key = key_of(p);
    if (payload.size() > few.size()) many = heap_bytes{payload.size()};
    copy_bytes(data().data(), payload.data(), payload.size());
  }

  [[nodiscard]] byte_span data() { return {many.data() != nullptr ? many.data() : few.data(), head.bytes()}; }
  [[nodiscard]] std::size_t length() {
    return head.kind == packet::type::rts ? load<rts_payload>(data().data()).bytes : head.bytes();
  }

  packet head;
  bool is_counted = false;  ///< In its sender's backlog.
  std::array<std::byte, 40> few;
  heap_bytes many;
};

}  // namespace shmwin::detail
