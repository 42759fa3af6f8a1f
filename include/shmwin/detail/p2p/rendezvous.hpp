#pragma once

#include <cstddef>
#include <cstdint>
#include <list>

#include <shmwin/detail/base/heap_bytes.hpp>
#include <shmwin/detail/base/small_vector.hpp>
#include <shmwin/detail/copy/copy.hpp>
#include <shmwin/detail/copy/cross_memory.hpp>
#include <shmwin/detail/copy/output_writer.hpp>
#include <shmwin/detail/host/network.hpp>
#include <shmwin/detail/p2p/lent_buffers.hpp>
#include <shmwin/detail/p2p/message_op.hpp>
#include <shmwin/detail/p2p/outbox.hpp>

namespace shmwin::detail {

/// Moves a long message within a node. It waits in its sender's buffer until its RTS has been matched. If the receiver
/// has that buffer mapped, it copies the data and answers with FIN. Otherwise it answers with CTS, and the data comes
/// as fragments through the inbox. A receiver that has read any of it by cross-memory attach ends with FIN too. Under
/// the progress engine's lock.
class rendezvous {
 public:
  rendezvous(rank_state& self, int rank, outbox& out, inbox* inboxes)
      : self_(self),
        ranks_(self.home.ranks),
        here_(ranks_[rank]),
        out_(out),
        inboxes_(inboxes),
        lent_(inboxes[here_.local_rank]),
        cross_memory_(ranks_.members().size()) {}

  /// Needs no lock.
  [[nodiscard]] bool is_mapped_by(int rank, byte_span data, const pool_view& windows) const {
    return ranks_[rank].process == here_.process || windows.locate(data) != 0;
  }

  /// Whether the receiver `rank` can get `data` only in fragments, because the kernel denies cross-memory attach.
  /// Such a denial is mutual, so the sender tries a read of its own.
  [[nodiscard]] bool needs_sender(int rank, byte_span data, const pool_view& windows) {
    const int peer = ranks_[rank].local_rank;
    return !is_mapped_by(rank, data, windows) && !cross_memory_.verify(peer, self_.key_of(peer));
  }

  /// `head` is that of the message.
  void offer(message_op& s, int to, packet head) {
    head.kind = packet::type::rts;
    rts_payload o{reinterpret_cast<std::uint64_t>(&s), s.windows.address_of(s.data), s.data.size()};
    // A rank that waits to send to itself can post no receive meanwhile, so the data waits in a copy.
    if (s.kind == operation::send && !s.nonblocking && to == here_.origin) {
      message_op& copy = keep_copy(s.data);
      o = {reinterpret_cast<std::uint64_t>(&copy), reinterpret_cast<std::uintptr_t>(copy.data.data()), o.bytes};
      return out_.send_note(to, head, o, &s);
    }
    // A blocked sender will be there to send every fragment.
    if (!s.nonblocking && !self_.is_oversubscribed() && !is_mapped_by(to, s.data, s.windows)) o.where = 0;
    out_.send_note(to, head, o);
  }

  /// `r.data` has been cut to the length of the message.
  void accept(message_op& r, int from, const rts_payload& o) {
    clearance answer{reinterpret_cast<std::uint64_t>(&r), {}};
    if (o.where != 0) {
      const bool streams = mapped(r, from, o.where) == nullptr && !self_.is_oversubscribed();
      const lent_buffers::loan* const loan = streams ? lent_.open(r, from, o) : nullptr;
      if (loan == nullptr && read(r, from, o)) return release(from, o.send, &r);
      if (loan != nullptr) answer.stream = loan->stream;
    }
    out_.send_note(from, packet::about(o.send, packet::type::cts), answer);
  }

  /// Tells a sender that the buffer of its `send` is free, and then finishes `r`.
  void release(int sender, std::uint64_t send, message_op* r = nullptr) {
    out_.send(sender, packet::about(send, packet::type::fin), {}, r);
  }

  /// A packet that concerns one of this rank's operations.
  void handle(const packet& p, byte_span payload) {
    auto& op = *reinterpret_cast<message_op*>(p.subject);
    if (p.kind == packet::type::fin) {
      op.is_copy ? static_cast<void>(copies_.erase(static_cast<kept_copy&>(op).place)) : op.finish();
    } else if (p.kind == packet::type::help) {
      help(op, p.origin, load<request_for_help>(payload.data()));
    } else if (p.kind == packet::type::fragment) {
      copy_bytes(op.data.data() + op.received, payload.data(), payload.size());
      lent_.note_fragment();
      count_moved(op, payload.size());
    } else {
      const auto answer = load<clearance>(payload.data());
      out_.send_fragments(p.origin, answer.receive, op.data, op, answer.stream);
    }
  }

  /// Returns whether any data has moved.

  bool read_lent_buffers() {
    const auto read = [&](const lent_buffers::loan& l, interval part) {
      const pin pinned{self_};
      return copier(*l.receive, l.sender, l.offer.where, direction::read)(part);
    };
    bool moved = false;
    while (!lent_.empty() && !inboxes_[here_.local_rank].has_mail()) {
      const lent_buffers::loan* const l = lent_.read_some(read);
      if (l == nullptr) break;
      count_moved(*l->receive, 0);
      moved = true;
    }
    return moved;
  }

 private:
  using direction = cross_memory::direction;

  /// The payload of a CTS.
  struct clearance {
    std::uint64_t receive;
    shared_stream stream;
  };

  struct request_for_help {
    address where;
    std::uint32_t copy;
  };

  /// A long message that a rank sent to itself.
  struct kept_copy : message_op {
    heap_bytes room;
    std::list<kept_copy>::iterator place;
  };

  message_op& keep_copy(byte_span data) {
    kept_copy& s = copies_.emplace_front();
    s.place = copies_.begin();
    s.is_copy = true;
    s.room = heap_bytes{data.size()};
    s.data = {s.room.data(), data.size()};
    copy_bytes(s.data.data(), data.data(), data.size());
    return s;
  }

  void count_moved(message_op& op, std::size_t bytes) {
    self_.note_progress();
    op.received += bytes;
    if (op.received + op.read_from_back != op.data.size()) return;
    const lent_buffers::loan l = lent_.close(op);
    op.read_from_back != 0 ? release(l.sender, l.offer.send, &op) : op.finish();
  }

  [[nodiscard]] std::byte* mapped(const message_op& op, int other, address there) const {
    return op.windows.resolve(there, ranks_[other].process == here_.process);
  }

  /// Copies pieces between the buffer of `op` and the one of rank `other` at `there`.
  struct piece_copier {
    bool operator()(interval piece) const {
      const int peer = owner.ranks_[other].local_rank;
      const bool copied =
          owner.cross_memory_.copy(way, peer, owner.self_.key_of(peer), here.subspan(piece.begin, piece.size()),
                                   mapped != nullptr ? mapped + piece.begin : nullptr, there + piece.begin, write);
      write.flush();
      return copied;
    }

    rendezvous& owner;
    byte_span here;
    int other;
    address there;
    std::byte* mapped;
    direction way;
    output_writer write{here.size()};
  };

  piece_copier copier(const message_op& op, int other, address there, direction way) {
    return {*this, op.data, other, there, mapped(op, other, there), way};
  }

  bool read(message_op& r, int from, const rts_payload& o) {
    const pin pinned{self_};
    const piece_copier copy = copier(r, from, o.where, direction::read);
    if (o.bytes < joint_copy::shortest || from == here_.origin || self_.is_oversubscribed()) return copy({0, o.bytes});
    joint_copy& joint = inboxes_[here_.local_rank].joint;
    const std::uint32_t number = joint.begin();
    out_.send_note(from, packet::about(o.send, packet::type::help),
                   request_for_help{r.windows.address_of(r.data), number});
    return joint.receive(number, o.bytes, copy);
  }

  void help(const message_op& s, int receiver, const request_for_help& request) {
    const pin pinned{self_};
    inboxes_[ranks_[receiver].local_rank].joint.help(request.copy, s.data.size(),
                                                     copier(s, receiver, request.where, direction::write));
  }

  rank_state& self_;
  const layout& ranks_;
  const place here_;
  outbox& out_;
  inbox* inboxes_;
  lent_buffers lent_;
  cross_memory cross_memory_;
  std::list<kept_copy> copies_;
};

}  // namespace shmwin::detail
