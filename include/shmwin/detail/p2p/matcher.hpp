#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <mutex>
#include <string>

#include <shmwin/detail/p2p/backlog.hpp>
#include <shmwin/detail/p2p/departures.hpp>
#include <shmwin/detail/p2p/match_queue.hpp>
#include <shmwin/detail/p2p/message_op.hpp>
#include <shmwin/detail/p2p/network_rendezvous.hpp>
#include <shmwin/detail/p2p/rendezvous.hpp>

namespace shmwin::detail {

/// Pairs a rank's receives with the messages that reach it, as MPI does, and keeps whichever comes first. Under the
/// progress engine's lock, except where said.
class matcher final : sender_holder {
 public:
  matcher(rank_state& self, int rank, outbox& out, rendezvous& on_node, network_rendezvous& off_node,
          const departures& gone)
      : self_(self),
        rank_(rank),
        rendezvous_(on_node),
        network_rendezvous_(off_node),
        gone_(gone),
        backlog_(out, rank) {}
  matcher(const matcher&) = delete;
  matcher& operator=(const matcher&) = delete;
  ~matcher() {
    unexpected_.for_each([](unexpected_message& a) { delete &a; });
  }

  /// Without the lock this is a hint.
  [[nodiscard]] bool has_unexpected() const { return has_unexpected_.load(std::memory_order_relaxed); }

  [[nodiscard]] bool has_posted() { return posted_.oldest() != nullptr; }

  /// Whether a posted receive may get its message from another node.
  [[nodiscard]] bool awaits_network() const { return crossing_ != 0; }

  /// Receives `claimed` if given, and otherwise the first match.
  void post(message_op& r, std::unique_ptr<unexpected_message> claimed) {
    if (unexpected_message* first = claimed ? nullptr : find(r.key)) claimed = take(*first);
    if (claimed) return deliver(r, claimed->head, claimed->data());
    r.unmatched = true;
    crossing_ += r.may_cross ? 1 : 0;
    posted_.push(r);
  }

  void unpost(message_op& r) {
    posted_.erase(r);
    r.unmatched = false;
    crossing_ -= r.may_cross ? 1 : 0;
  }

  /// Whether a posted receive matches a message.
  [[nodiscard]] bool expects(const packet& p) { return posted_.find(key_of(p)) != nullptr; }

  /// For an eager message, or a request to send.
  void arrive(const packet& p, byte_span payload) {
    message_op* const r = posted_.find(key_of(p));
    if (r == nullptr) return drops_strays_ && !gone_.is_open(p.subject) ? drop(p, payload) : keep(p, payload);
    unpost(*r);
    deliver(*r, p, payload);
  }

  [[nodiscard]] unexpected_message* find(const match_key& key) { return unexpected_.find(key); }

  std::unique_ptr<unexpected_message> take(unexpected_message& a) {
    if (self_.is_working()) backlog_.remove(a);
    unexpected_.erase(a);
    has_unexpected_.store(unexpected_.oldest() != nullptr, std::memory_order_relaxed);
    return std::unique_ptr<unexpected_message>{&a};
  }

  /// Drops the messages of a communicator, and from now on those of any that is gone.
  void abandon(std::uint64_t context) {
    drops_strays_ = true;
    unexpected_.for_each([&](unexpected_message& a) {
      if (a.key.context == context || a.key.context == ~context) drop(a.head, a.data()), take(a);
    });
  }

  [[nodiscard, gnu::cold]] std::string describe_unreceived() {
    unexpected_message* const a = unexpected_.oldest();
    if (a == nullptr) return {};
    return text({"rank ", rank_, " never received the message of ", a->length(), " bytes from source ", a->head.source,
                 " with tag ", a->head.tag});
  }

 private:
  /// Takes the lock.
  [[gnu::cold]] void release_senders_for(const wait_target& wait) override {
    const std::scoped_lock guard{*self_.progress};
    if (self_.is_working()) backlog_.release_for(wait);
    show_holds();
  }

  void show_holds() { self_.holder.store(backlog_.holds_any() ? this : nullptr, std::memory_order_relaxed); }

  void drop(const packet& p, byte_span payload) {
    if (p.kind == packet::type::rts) discard(p.origin, load<rts_payload>(payload.data()), nullptr);
  }

  /// Completes the send of a long message from rank `sender` without taking its data, and finishes `r` if it is set.
  void discard(int sender, const rts_payload& offer, message_op* r) {
    if (self_.home.ranks.is_near(sender)) return rendezvous_.release(sender, offer.send, r);
    network_rendezvous_.discard(sender, offer);
    if (r != nullptr) r->finish();
  }

  void keep(const packet& p, byte_span payload) {
    unexpected_message& a = *new unexpected_message{p, payload};
    unexpected_.push(a);
    has_unexpected_.store(true, std::memory_order_relaxed);
    backlog_.add(a);
    if (backlog_.holds_any()) show_holds();
  }

  void deliver(message_op& r, const packet& p, byte_span payload) {
    const bool is_eager = p.kind == packet::type::eager;
    const rts_payload o = is_eager ? rts_payload{0, 0, payload.size()} : load<rts_payload>(payload.data());
    if (!fits(p, o.bytes, {r.data, r.element_size, r.shape}, r.outcome)) [[unlikely]] {
      r.set_error(misfit(r, o.bytes, p.shape));
      return is_eager ? r.finish() : discard(p.origin, o, &r);
    }
    r.data = r.data.first(o.bytes);
    if (!is_eager) {
      return self_.home.ranks.is_near(p.origin) ? rendezvous_.accept(r, p.origin, o)
                                                : network_rendezvous_.start_receive(r, p.origin, o);
    }
    copy_bytes(r.data.data(), payload.data(), o.bytes);
    r.finish();
  }

  [[gnu::cold]] static std::string describe_misfit(const message_op& r, std::size_t bytes, array_shape sent) {
    if (bytes % r.element_size != 0)
      return text({"has ", bytes, " bytes, which is no whole number of elements of ", r.element_size, " bytes"});
    if (r.shape.matches(sent))
      return text({"has ", bytes, " bytes, but the buffer has only ", r.data.size(), " bytes"});
    if (sent.get_order() == r.shape.get_order())
      return "is an array with other extents than the buffer, which may differ only in that of its slowest index";
    return text({"has a ", describe_order(sent.get_order()), " layout, but the buffer has a ",
                 describe_order(r.shape.get_order()), " one"});
  }

  [[gnu::cold]] static std::exception_ptr misfit(const message_op& r, std::size_t bytes, array_shape sent) {
    return std::make_exception_ptr(
        usage_error{text({r.describe(), ": the message from rank ", r.outcome.source, " with tag ", r.outcome.tag, " ",
                          describe_misfit(r, bytes, sent), "; it was discarded"})});
  }

  rank_state& self_;
  const int rank_;
  rendezvous& rendezvous_;
  network_rendezvous& network_rendezvous_;
  const departures& gone_;
  backlog backlog_;
  bool drops_strays_ = false;
  int crossing_ = 0;
  match_queue<message_op, true> posted_;
  match_queue<unexpected_message, false> unexpected_;  // owns them
  std::atomic<bool> has_unexpected_{false};
};

}  // namespace shmwin::detail
