#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>

#include <shmwin/detail/base/bytes.hpp>
#include <shmwin/detail/copy/copy.hpp>
#include <shmwin/detail/os/processor.hpp>
#include <shmwin/detail/p2p/departures.hpp>
#include <shmwin/detail/p2p/matcher.hpp>
#include <shmwin/detail/p2p/message_op.hpp>
#include <shmwin/detail/p2p/network_rendezvous.hpp>
#include <shmwin/detail/p2p/outbox.hpp>
#include <shmwin/detail/p2p/rendezvous.hpp>

namespace shmwin::detail {

/// One rank's messages, on all communicators that stem from the same ranks. It takes the lock, reads the packets
/// from the inbox and the network, and passes each to the part that it concerns. Once the ranks have failed it touches
/// no operation again, so those may be destroyed while still queued.
class mailbox final : progress_hook {
 public:
  /// A send up to this long needs no matching receive first.
  static constexpr std::size_t longest_buffered = 4096;

  mailbox(rank_state& self, int rank, inbox* inboxes)
      : out(self, rank, inboxes),
        gone(out),
        self_(self),
        here_(self.home.ranks[rank]),
        inbox_(inboxes[here_.local_rank]),
        rendezvous_(self, rank, out, inboxes),
        network_rendezvous_(self, rank, out),
        matcher_(self, rank, out, rendezvous_, network_rendezvous_, gone) {
    const std::scoped_lock guard{*self.progress};
    self.progress->hooks.push_back(*this);
  }
  mailbox(const mailbox&) = delete;
  mailbox& operator=(const mailbox&) = delete;

  ~mailbox() {
    const std::scoped_lock guard{*self_.progress};
    unlink();
    self_.other_nodes.reset();
  }

  /// For a new communicator, before any other rank can use it.
  void open(std::uint64_t context) {
    const std::scoped_lock guard{*self_.progress};
    gone.open(context);
  }

  /// Once an exception has destroyed a communicator, messages for those that are gone are dropped, and not reported.
  void close(std::uint64_t context, bool by_exception) noexcept try {
    const std::scoped_lock guard{*self_.progress};
    gone.close(context);
    if (by_exception && self_.is_working()) matcher_.abandon(context);
  } catch (...) {
    self_.fail(fault::current());
  }

  /// For the start of a send. A rank that only sends must read its inbox now and then, or it would miss a `hold`.
  void hear_of_holds() {
    if (out.is_far_ahead()) [[unlikely]]
      read_inbox();
  }

  /// Whether a message is sent eagerly, or by rendezvous. Eager data is copied twice, but saves the three packets of a
  /// rendezvous. The limit is higher if the rendezvous would need cross-memory attach, and higher still for a sender
  /// that `goes_on` to other work and so could not send fragments later.
  [[nodiscard]] bool sends_eagerly(int to, byte_span data, const pool_view& windows, bool goes_on = false) const {
    if (data.size() <= longest_buffered) return true;
    if (!out.is_near(to) || data.size() > (goes_on ? inbox::longest_payload : 16 * longest_buffered)) return false;
    return data.size() <= 4 * longest_buffered || !rendezvous_.is_mapped_by(to, data, windows);
  }

  /// `head` is that of the message.
  void start_send(message_op& s, int to, packet head) {
    const bool is_eager = sends_eagerly(to, s.data, s.windows);
    if (!out.is_near(to)) {
      self_.count_network_call();
      const int tag = is_eager ? 0 : network_rendezvous_.acquire_tag(to);
      return start(
          s, [&] { is_eager ? out.send(to, head, s.data, &s) : network_rendezvous_.start_send(s, to, head, tag); });
    }
    start(s, [&] {
      is_eager ? out.send(to, head, s.data, &s) : rendezvous_.offer(s, to, head);
      if (!s.nonblocking || s.done()) return;
      if (!is_eager && rendezvous_.needs_sender(to, s.data, s.windows)) {
        awaits_cts_ = true;
      } else if (!out.is_backed_up()) {
        return;
      }
      was_polled_ = true;
      self_.rank->sender.request();
    });
  }

  /// The fast path of a receive. It applies if no message is queued, and the first in the inbox that no posted receive
  /// takes is eager, matches and fits. With `spins_first`, a rank that has no other work waits a moment for one.
  [[nodiscard]] bool receive_at_once(const match_key& key, const message_buffer& buffer, bool spins_first,
                                     status& got) {
    if (matcher_.has_unexpected()) return false;
    for (int spins = spins_first && !self_.progress->busy() ? 2 * self_.quick_spins() : 0; !inbox_.has_mail();
         relax()) {
      if (--spins < 0) return false;
    }
    const std::scoped_lock guard{*self_.progress};
    if (matcher_.has_unexpected() || !(matcher_.has_posted() ? serve_posted_receives() : inbox_.has_mail()))
      return false;
    const packet& p = inbox_.first();
    if (p.kind != packet::type::eager || !key.accepts(key_of(p)) || !fits(p, p.bytes(), buffer, got)) return false;
    inbox_.pop(
        [&](const packet&, byte_span payload) { copy_bytes(buffer.bytes.data(), payload.data(), payload.size()); });
    out.note_inbox_read();
    return true;
  }

  /// Receives `claimed` if given, and otherwise the first match.
  void start_receive(message_op& r, std::unique_ptr<unexpected_message> claimed = {}) {
    start(r, [&] { matcher_.post(r, std::move(claimed)); });
  }

  /// Starts the round trip after which `to` has had all earlier packets.
  void start_ping(message_op& op, int to) {
    start(op, [&] {
      out.send(to, packet::about(reinterpret_cast<std::uint64_t>(&op), packet::type::ping));
      ++expected_;
    });
  }

  /// Runs `action(departures&)` unless the ranks have ended. An exception fails them.
  template <class Action>
  void with_departures(Action action) noexcept try {
    const std::scoped_lock guard{*self_.progress};
    if (self_.is_working()) action(gone);
  } catch (...) {
    self_.fail(fault::current());
  }

  bool cancel(message_op& r) {
    const std::scoped_lock guard{*self_.progress};
    if (!self_.is_working() || !r.unmatched) return false;
    matcher_.unpost(r);
    r.outcome.cancelled = true;
    r.finish();
    return true;
  }

  /// Calls `visit(unexpected_message&)` for the first message that matches, if there is one, and takes it if that
  /// returns true.
  template <class Visit>
  std::unique_ptr<unexpected_message> look_for(const match_key& key, Visit visit) {
    const std::scoped_lock guard{*self_.progress};
    if (matcher_.find(key) == nullptr) advance_until(nullptr, true);
    unexpected_message* const first = matcher_.find(key);
    return first != nullptr && visit(*first) ? matcher_.take(*first) : nullptr;
  }

  /// One poll of a wait for `op`. Once no receive is posted, further packets stay in the inbox, from where a later
  /// receive takes them with one copy less.
  bool poll(const message_op& op) {
    if (op.done()) return true;
    if (op.may_cross) self_.awaited.store(waiter::awaits_network, std::memory_order_relaxed);
    if ((!inbox_.has_mail() && !op.may_cross && !out.is_backed_up()) || !self_.progress->try_lock()) return false;
    advance_until(&op, op.may_cross);
    self_.progress->unlock();
    return op.done();
  }

  /// Looks at the network only if it expects a packet, or has been asked to. A look takes MPI's lock.
  bool advance() noexcept override {
    const unsigned asked = self_.progress->times_asked();
    const bool is_asked = std::exchange(times_asked_, asked) != asked;
    const bool has_news = is_asked && poll_departures();
    return advance_until(nullptr, is_asked || expected_ != 0 || matcher_.awaits_network()) || has_news;
  }

  /// Handles all that has come so far.
  void settle() {
    const std::scoped_lock guard{*self_.progress};
    while (advance_until(nullptr, true)) {
    }
  }

  /// Says which message has come and not been received, if any.
  [[nodiscard, gnu::cold]] std::string describe_unreceived() {
    settle();
    const std::scoped_lock guard{*self_.progress};
    return matcher_.describe_unreceived();
  }

  outbox out;
  departures gone;

 private:
  /// Delivers the eager messages at the front of the inbox that posted receives are waiting for, and says whether
  /// another packet follows. So a burst of receives that its messages have overtaken gets back on the fast path.
  [[gnu::noinline]] bool serve_posted_receives() try {
    for (; self_.is_working() && inbox_.has_mail(); ++self_.progress->moves) {
      if (inbox_.first().kind != packet::type::eager || !matcher_.expects(inbox_.first())) return true;
      inbox_.pop([&](const packet& p, byte_span payload) { matcher_.arrive(p, payload); });
    }
    return false;
  } catch (...) {
    self_.fail(fault::current());
    throw;
  }

  [[gnu::noinline]] void read_inbox() {
    const std::scoped_lock guard{*self_.progress};
    advance_until(nullptr, true);
  }

  void add_awaited(wait_set& awaited) override {
    if (self_.is_working() && (out.is_backed_up() || network_rendezvous_.is_receiving())) awaited.leave_open();
  }

  bool poll_departures() noexcept try { return self_.is_working() && gone.poll_queries(); } catch (...) {
    self_.fail(fault::current());
    return false;
  }

  send_state advance_on_node_sends() noexcept override try {
    awaits_cts_ = awaits_cts_ && self_.progress->busy();
    if (!self_.is_working() || (!awaits_cts_ && !out.has_on_node_packets())) return send_state::idle;
    if (std::exchange(was_polled_, false)) return send_state::pending;
    for (int taken = 0; taken < most_at_once && inbox_.has_mail(); ++taken) {
      inbox_.pop([&](const packet& p, byte_span payload) { handle(p, payload); });
      ++self_.progress->moves;
    }
    if (!out.flush(true)) return send_state::pending;
    ++self_.progress->moves;
    return send_state::moved;
  } catch (...) {
    self_.fail(fault::current());
    return send_state::idle;
  }

  /// An exception half way may leave a peer waiting, so it fails the ranks.
  template <class Action>
  [[gnu::always_inline]] void start(message_op& op, const Action& action) {
    const std::scoped_lock guard{*self_.progress};
    self_.check();
    op.enlist(self_);
    try {
      action();
    } catch (...) {
      self_.fail(fault::current());
      op.finish();
      throw;
    }
  }

  bool advance_until(const message_op* op, bool fetches) noexcept {
    if (!self_.is_working()) return false;
    was_polled_ = true;
    bool moved = false;
    try {
      const auto goes_on = [&](int taken) {
        return taken < most_at_once && (op == nullptr || !op->done() || matcher_.has_posted());
      };
      const auto read = [&](const packet& p, byte_span payload) { moved = handle(p, payload) || moved; };
      for (int taken = 0; goes_on(taken) && inbox_.has_mail(); ++taken) inbox_.pop(read);
      for (int taken = 0; fetches && self_.home.net != nullptr && goes_on(taken) && fetch_from_network(read);) ++taken;
      out.note_inbox_read();
      moved = out.flush() || moved;
      moved = network_rendezvous_.poll(op) || moved;
      moved = moved || rendezvous_.read_lent_buffers();
      if (moved) ++self_.progress->moves;
      return moved;
    } catch (...) {
      self_.fail(fault::current());
      return moved;
    }
  }

  bool fetch_from_network(auto read) {
    const byte_span bytes = self_.home.net->fetch(here_);
    if (bytes.empty()) return false;
    read(load<packet>(bytes.data()), bytes.subspan(sizeof(packet)));
    return true;
  }

  /// Says whether the packet may have brought any of the rank's work on.
  bool handle(const packet& p, byte_span payload) {
    if (p.kind == packet::type::departure || p.kind == packet::type::watch) return gone.handle(p, payload);
    if (p.kind == packet::type::digest || p.kind == packet::type::probe) {
      if (self_.other_nodes) self_.other_nodes->handle(p, payload);
      return false;
    }
    handle_message(p, payload);
    return true;
  }

  void handle_message(const packet& p, byte_span payload) {
    if (p.kind == packet::type::ping) return out.send(p.origin, packet::about(p.subject, packet::type::fin));
    if (p.kind == packet::type::hold) return out.hold(p.origin, std::chrono::milliseconds{p.tag});
    if (p.kind == packet::type::eager || p.kind == packet::type::rts) return matcher_.arrive(p, payload);
    expected_ -= out.is_near(p.origin) ? 0 : 1;
    rendezvous_.handle(p, payload);
  }

  static constexpr int most_at_once = 1024;  // packets, so that a flood does not keep a wait from ending

  rank_state& self_;
  const place here_;
  inbox& inbox_;
  rendezvous rendezvous_;
  network_rendezvous network_rendezvous_;
  matcher matcher_;
  int expected_ = 0;         // pings that wait for a packet from another node
  bool awaits_cts_ = false;  // a pending isend may need this rank to send fragments
  bool was_polled_ = false;  // by the rank, since the background sender last looked
  unsigned times_asked_ = 0;
};

}  // namespace shmwin::detail
