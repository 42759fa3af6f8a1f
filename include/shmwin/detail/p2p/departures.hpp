#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <list>
#include <map>
#include <mutex>
#include <set>
#include <utility>

#include <shmwin/detail/base/spin_lock.hpp>
#include <shmwin/detail/host/network.hpp>
#include <shmwin/detail/p2p/outbox.hpp>
#include <shmwin/detail/progress/departure.hpp>

namespace shmwin::detail {

/// Which communicators a rank has, and who has left them on other nodes, whose flags it cannot read. A rank whose wait
/// has become long asks the awaited one, by a packet and by a query of the network. The answer is a packet if that rank
/// still calls shmwin. Under the progress engine's lock, except `knows_any` and `of`.
class departures {
 public:
  /// In place of a communicator: the rank has left its body in `run`, or all its communicators.
  static constexpr std::uint64_t whole_run = 0;

  /// The payload of a `watch`.
  struct watch_request {
    int watched_rank;  ///< With `thread`, it lets a process answer for a rank that has ended.
    int thread;        ///< Of the sender.
    int process;       ///< Of the sender, as the communicator numbers it.
  };

  explicit departures(outbox& out) : out_(out) {}

  /// Stands for one `scope` of the communicator `context`, wherever this class takes a context.
  static std::uint64_t get_context(std::uint64_t context, departure_scope scope) {
    return scope == departure_scope::halos ? mix(context, UINT64_MAX) : context;
  }

  /// Must come before any other rank can use the communicator.
  void open(std::uint64_t context) {
    for (const departure_scope scope : scopes) open_.insert({get_context(context, scope), 0});
  }

  /// For a communicator that spans nodes. `net` is its own, and `self` is the caller's place in it.
  void attach(std::uint64_t context, network& net, const place& self) {
    for (const departure_scope scope : scopes) networks_[get_context(context, scope)] = {&net, self, scope};
  }

  void close(std::uint64_t communicator) {
    const std::scoped_lock guard{lock_};
    for (const departure_scope scope : scopes) {
      const std::uint64_t context = get_context(communicator, scope);
      for (pairs* all : {&open_, &watched_, &watchers_, &known_})
        all->erase(all->lower_bound({context, 0}), all->upper_bound({context, UINT64_MAX}));
      networks_.erase(context);
      std::erase_if(queries_, [&](const query& q) { return q.context == context; });
    }
    knows_any_.store(!known_.empty(), std::memory_order_relaxed);
  }

  /// `context` may be that of a communicator's `node()`.
  [[nodiscard]] bool is_open(std::uint64_t context) const {
    return open_.contains({context, 0}) || open_.contains({~context, 0});
  }

  static packet news(std::uint64_t context, departure::cause why) {
    return {context, 0, static_cast<int>(why), packet::type::departure};
  }
  /// Asks `peer`, the first time, to say when it has left. Its place is that in the communicator.
  void watch(std::uint64_t context, const place& peer) {
    const auto found = networks_.find(context);
    if (found == networks_.end() || !watched_.insert({context, index(peer.origin)}).second) return;
    const auto& [net, self, scope] = found->second;
    queries_.push_back({context, peer.origin, net, net->query_departure(self, peer, scope)});
    out_.send_note(peer.origin, packet::about(context, packet::type::watch),
                   watch_request{peer.origin, self.thread, self.process});
  }

  /// Returns whether any query has found a departure.
  bool poll_queries() {
    bool has_news = false;
    std::erase_if(queries_, [&](const query& q) {
      const network::query_state state = q.net->poll_query(q.ticket);
      if (state == network::query_state::departed)
        has_news = record(q.context, q.rank, departure::cause::destroyed) || has_news;
      return state != network::query_state::pending;
    });
    return has_news;
  }

  /// Tells those who have asked that the rank has left a communicator, or the `whole_run`.
  void leave(std::uint64_t context, departure::cause why = departure::cause::destroyed) {
    if (!open_.insert({context, static_cast<std::uint64_t>(why)}).second) return;
    for (const auto& [where, rank] : watchers_) {
      if (where == context || context == whole_run) tell(static_cast<int>(rank), context, why);
    }
    // While MPI is being finalised, the backend answers the packets.
    if (const auto found = networks_.find(context); found != networks_.end() && why != departure::cause::finalised)
      found->second.net->signal_departure(found->second.self, found->second.scope);
  }

  /// Says whether the packet had news.
  bool handle(const packet& p, byte_span payload) {
    if (p.kind == packet::type::departure) return record(p.subject, p.origin, static_cast<departure::cause>(p.tag));
    answer(p.origin, p.subject);
    if (const auto found = networks_.find(p.subject); found != networks_.end()) {
      const auto& [net, self, scope] = found->second;
      net->acknowledge_query(self, load<watch_request>(payload.data()).process, scope);
    }
    return false;
  }

  [[nodiscard]] bool knows_any() const { return knows_any_.load(std::memory_order_relaxed); }

  [[nodiscard]] departure of(int rank, std::uint64_t context) const {
    const std::scoped_lock guard{lock_};
    const auto next = known_.lower_bound({context, (index(rank) + 1) * causes});
    if (next == known_.begin()) return {};
    const auto [where, who] = *std::prev(next);
    if (where != context || who / causes != index(rank)) return {};
    const auto why = static_cast<departure::cause>(who % causes);
    return {why, why != departure::cause::finalised, false};
  }

 private:
  using pairs = std::set<std::pair<std::uint64_t, std::uint64_t>>;
  static constexpr std::size_t causes = 4;
  static constexpr std::array scopes{departure_scope::communicator, departure_scope::halos};

  struct attachment {
    network* net;
    place self;
    departure_scope scope;
  };

  struct query {
    std::uint64_t context;
    int rank;
    network* net;
    network::ticket ticket;
  };

  void tell(int to, std::uint64_t context, departure::cause why) { out_.send(to, news(context, why)); }

  /// Returns whether that is news.
  bool record(std::uint64_t context, int rank, departure::cause why) {
    if (context != whole_run && !is_open(context)) return false;
    const std::scoped_lock guard{lock_};
    knows_any_.store(true, std::memory_order_relaxed);
    return known_.insert({context, index(rank) * causes + static_cast<std::size_t>(why)}).second;
  }

  void answer(int rank, std::uint64_t context) {
    if (!is_open(context)) return tell(rank, context, departure::cause::destroyed);
    if (!watchers_.insert({context, index(rank)}).second) return;
    for (const auto& [where, why] : open_) {
      if (why != 0 && (where == context || where == whole_run)) tell(rank, where, static_cast<departure::cause>(why));
    }
  }

  outbox& out_;
  pairs open_;      // a communicator, and 0; and again with the cause, once the rank has left it
  pairs watched_;   // a communicator, and a rank
  pairs watchers_;  // the same
  std::map<std::uint64_t, attachment> networks_;
  std::list<query> queries_;
  mutable spin_lock lock_;
  pairs known_;  // a communicator, and a rank with its cause
  std::atomic<bool> knows_any_{false};
};

}  // namespace shmwin::detail
