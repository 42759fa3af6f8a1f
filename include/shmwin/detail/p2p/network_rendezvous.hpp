#pragma once

#include <algorithm>
#include <cstddef>
#include <list>
#include <optional>

#include <shmwin/detail/base/small_vector.hpp>
#include <shmwin/detail/host/network.hpp>
#include <shmwin/detail/p2p/message_op.hpp>
#include <shmwin/detail/p2p/outbox.hpp>
#include <shmwin/detail/progress/rank_state.hpp>

namespace shmwin::detail {

/// The data of one long message, on its way.
struct network_transfer {
  message_op* op;  ///< Null once it is complete.
  network::route path;
  bool is_send;
  small_vector<network::ticket> tickets;  ///< Of the pieces that are not complete.
};

/// Moves a long message between nodes. Its sender posts an RTS and at once starts the data, under a tag that the RTS
/// names, so the sender need not call again. The receive that matches the RTS receives that tag straight into its
/// buffer. The data's send completes only once it has been matched, and then the tag is free. Under the progress
/// engine's lock, except where said.
class network_rendezvous {
 public:
  network_rendezvous(rank_state& self, int rank, outbox& out)
      : self_(self), ranks_(self.home.ranks), here_(ranks_[rank]), out_(out) {}

  /// Needs no lock. Throws usage_error if too many long sends to the process of rank `to` are pending.
  [[nodiscard]] int acquire_tag(int to) const {
    tag_pool& tags = self_.home.net->message_tags;
    if (const std::optional<int> tag = tags.acquire(ranks_[to].process)) return *tag;
    raise<usage_error>({"this MPI has tags for only ", tags.capacity, " pending long sends to the process of rank ", to,
                        "; wait for some of them first"});
  }

  /// `head` is that of the message, and `tag` is from `acquire_tag`.
  void start_send(message_op& op, int to, packet head, int tag) {
    head.kind = packet::type::rts;
    out_.send_note(to, head, rts_payload{index(tag), 0, op.data.size()});
    start(op, {network::traffic::messages, here_, ranks_[to], tag}, true);
  }

  /// `op.data` has been cut to the length of the message.
  void start_receive(message_op& op, int from, const rts_payload& offer) {
    start(op, get_route(from, offer), false);
    ++receive_count_;
  }

  /// Completes the send of a message that no receive takes.
  void discard(int from, const rts_payload& offer) const {
    for (std::size_t offset = 0; offset < offer.bytes; offset += network::longest_piece)
      self_.home.net->discard(get_route(from, offer), std::min(network::longest_piece, offer.bytes - offset));
  }

  [[nodiscard]] bool is_receiving() const { return receive_count_ != 0; }

  /// Tests the transfer of `awaited`, if it has one, and a few others in turn, so that a poll takes constant time.
  /// Returns whether any has completed.
  bool poll(const message_op* awaited) {
    constexpr std::size_t max_tests = 32;
    bool moved = awaited != nullptr && awaited->transfer != nullptr && try_finish(*awaited->transfer);
    for (std::size_t count = std::min(transfers_.size(), max_tests); count > 0; --count) {
      network_transfer& first = transfers_.front();
      if (first.op != nullptr && first.op != awaited) moved = try_finish(first) || moved;
      first.op == nullptr ? transfers_.pop_front()
                          : transfers_.splice(transfers_.end(), transfers_, transfers_.begin());
    }
    return moved;
  }

 private:
  [[nodiscard]] network::route get_route(int from, const rts_payload& offer) const {
    return {network::traffic::messages, ranks_[from], here_, static_cast<int>(offer.send)};
  }

  void start(message_op& op, const network::route& path, bool is_send) {
    network& net = *self_.home.net;
    op.transfer = &transfers_.emplace_back(network_transfer{&op, path, is_send, {}});
    network::for_each_piece(op.data, [&](byte_span piece) {
      op.transfer->tickets.push_back(is_send ? net.send(path, piece) : net.receive(path, piece));
    });
  }

  bool try_finish(network_transfer& transfer) {
    network& net = *self_.home.net;
    for (small_vector<network::ticket>& open = transfer.tickets; !open.empty(); open.reset(open.size() - 1)) {
      if (!net.finished(open.back())) return false;
      self_.note_progress();
    }
    if (transfer.is_send) {
      net.message_tags.release(transfer.path.to.process, transfer.path.tag);
    } else {
      --receive_count_;
    }
    transfer.op->transfer = nullptr;
    std::exchange(transfer.op, nullptr)->finish();
    return true;
  }

  rank_state& self_;
  const layout& ranks_;
  const place here_;
  outbox& out_;
  std::list<network_transfer> transfers_;
  std::size_t receive_count_ = 0;
};

}  // namespace shmwin::detail
