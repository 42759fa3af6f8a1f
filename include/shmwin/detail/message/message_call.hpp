#pragma once

#include <climits>
#include <cstddef>
#include <memory>
#include <string>

#include <shmwin/detail/base/call_site.hpp>
#include <shmwin/detail/comm/endpoint.hpp>
#include <shmwin/detail/comm/observed.hpp>
#include <shmwin/detail/message/peer_departure.hpp>

// What all message calls have in common.
namespace shmwin::detail {

/// The arguments of a message call, once checked.
struct addressing {
  /// Throws usage_error for a rank or a tag that a send, or with `wildcards` a receive, cannot have.
  [[gnu::always_inline]] addressing(const comm_state& on, operation what, bool is_nonblocking, int rank, int label,
                                    call_site where, bool wildcards)
      : comm(on), kind(what), nonblocking(is_nonblocking), peer(rank), tag(label), site(where) {
    if (!comm.ranks.contains(peer) && peer != no_rank && (!wildcards || peer != any_source)) [[unlikely]]
      reject_peer(wildcards);
    if (tag < 0 && (!wildcards || tag != any_tag)) [[unlikely]]
      reject_tag();
    comm.self().check();
  }

  [[nodiscard]] observed observe(std::size_t bytes) const {
    return {comm, kind, nonblocking, site, [&] { return particulars{peer, tag, bytes}; }};
  }

  const comm_state& comm;
  operation kind;
  bool nonblocking;
  int peer;
  int tag;
  call_site site;

 private:
  [[noreturn, gnu::cold, gnu::noinline]] void reject_peer(bool is_source) const {
    reject({is_source ? "source " : "destination ", peer == any_source ? "any_source" : text({peer}),
            " is not among the ranks 0 to ", comm.size() - 1});
  }

  [[noreturn, gnu::cold, gnu::noinline]] void reject_tag() const {
    reject({"tag ", tag == any_tag ? "any_tag" : text({tag}), " is not from 0 to ", INT_MAX});
  }

  [[noreturn, gnu::cold]] void reject(fragments why) const {
    raise<usage_error>(
        {nonblocking ? "i" : "", name_of(kind), " on rank ", comm.rank, " at ", line_of(site), ": ", text(why)});
  }
};

/// A send or a receive on a communicator.
class message_call : public message_op {
 public:
  message_call(const addressing& a, const message_buffer& buffer) : comm_(a.comm) {
    kind = a.kind;
    nonblocking = a.nonblocking;
    site = a.site;
    key.context = a.comm.context;  // field by field: a copy of the whole would stall on these stores
    key.source = a.peer;
    key.tag = a.tag;
    may_cross = a.comm.spans_nodes() && (a.peer < 0 || !a.comm.is_near(a.peer));
    windows = a.comm.owner.windows;
    data = buffer.bytes;
    shape = buffer.shape;
    element_size = buffer.element_size;
  }

  void send() { mail().start_send(*this, comm_.ranks[key.source].origin, head_of(comm_, key.tag, shape)); }

  void receive(std::unique_ptr<unexpected_message> claimed = {}) { mail().start_receive(*this, std::move(claimed)); }

  /// For a blocking call. Leaves its error to be thrown.
  void await_end() {
    if (!done()) await(comm_.self(), *this, *this, [&] { return mail().poll(*this); });
  }

  static packet head_of(const comm_state& comm, int tag, array_shape shape) {
    return {.subject = comm.context, .source = comm.rank, .tag = tag, .kind = packet::type::eager, .shape = shape};
  }

  bool poll(const rank_state& /*self*/) override { return mail().poll(*this); }
  [[nodiscard]] bool needs_communicator(const endpoint& end) const override { return &comm_.owner == &end; }
  bool cancel() override { return mail().cancel(*this); }
  [[nodiscard]] std::string describe_wait() const override {
    return text({"rank ", comm_.rank, " waited in ", describe()});
  }

  [[nodiscard]] std::uint64_t context() const override { return comm_.owner.world.context; }

  [[nodiscard]] bool needs(int origin) const override {
    return key.source != any_source && comm_.ranks[key.source].origin == origin;
  }

  [[gnu::cold]] void add_awaited(wait_set& awaited) const override {
    if (done()) return awaited.leave_open();
    for (int rank = peers().first; rank < peers().last; ++rank) {
      if (rank == comm_.rank || !known_departure_of(comm_, rank)) detail::add_awaited(awaited, comm_, rank);
    }
  }

  /// A rank that has left sends nothing more, and receives nothing more.
  [[nodiscard, gnu::cold]] bool is_hopeless() const override { return missed_rank() != no_rank; }

  [[gnu::cold]] void check_hope() const override {
    const int rank = missed_rank();
    if (rank == no_rank) return;
    fail_without(comm_, rank, describe_wait(),
                 key.source == any_source ? "all other ranks have finished" : "that rank has finished");
  }

 protected:
  [[nodiscard]] mailbox& mail() const { return comm_.owner.mail; }

  /// Handles the packets that have arrived, and says whether they end the wait.
  [[nodiscard]] virtual bool is_in_time() const { return mail().settle(), done(); }

 private:
  /// The ranks that could end it.
  [[nodiscard]] member_range peers() const {
    return key.source == any_source ? member_range{0, comm_.size()} : member_range{key.source, key.source + 1};
  }

  /// If the wait is hopeless, a rank that has left: one that an exception has unwound, if any.
  [[nodiscard]] int missed_rank() const {
    int missed = no_rank;
    for (int rank = peers().first; rank < peers().last; ++rank) {
      if (rank == comm_.rank) continue;
      const departure how = departure_of(comm_, rank);
      if (!how) return no_rank;
      if (missed == no_rank || how.why == departure::cause::unwound) missed = rank;
    }
    const bool is_over = missed != no_rank && grace_.is_over(departure_of(comm_, missed).why, !comm_.is_near(missed));
    return is_over && !is_in_time() ? missed : no_rank;
  }

  const comm_state& comm_;
  mutable grace_period grace_;
};

}  // namespace shmwin::detail
