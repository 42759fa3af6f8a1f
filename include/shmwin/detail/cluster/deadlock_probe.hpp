#pragma once

#include <algorithm>
#include <chrono>
#include <climits>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <shmwin/detail/p2p/mailbox.hpp>
#include <shmwin/detail/progress/wait_target.hpp>

namespace shmwin::detail {

/// Finds deadlocks that pass through other nodes, for one rank, by the diffusion algorithm of Chandy, Misra and Haas.
///
/// A rank that has long been asleep starts a probe: it queries the ranks that it waits for, and those query the ranks
/// that they wait for. A rank replies to its first query of a probe when all of its own have been answered, and to
/// later ones at once. A rank that is not asleep, or has made progress since its first query, does not reply. A reply
/// comes behind all that its sender has sent, and the waiting rank polls once more before it accepts it. So a probe
/// whose initiator gets all replies has found ranks of which none can go on before another does. No packet grows with
/// the number of ranks.
class deadlock_probe {
 public:
  using time_point = std::chrono::steady_clock::time_point;

  deadlock_probe(rank_state& self, outbox& out) : self_(self), out_(out), rank_(self.rank_at(self.local_rank())) {}

  /// Takes a `probe` packet from the rank `sender`.
  void handle(int sender, byte_span payload) {
    if (!is_asleep_) return;
    const byte_span calls = payload.subspan(sizeof(header));
    arrived_.push_back(
        {sender, load<header>(payload.data()), {reinterpret_cast<const char*>(calls.data()), calls.size()}});
  }

  /// As `cluster_watch::tick`. Throws wait_given_up if `wait` is unwinding and part of a deadlock.
  [[gnu::cold]] void tick(const wait_target* wait, time_point now) {
    if (wait == nullptr || !std::exchange(is_asleep_, true)) return reset(wait != nullptr, now);
    std::vector<probe_message> due = std::exchange(polled_, std::exchange(arrived_, {}));
    if (now >= next_start_) {
      next_start_ = now + (interval_ *= 4);
      due.push_back({no_rank, {.probe = {rank_, ++probe_count_}, .is_urgent = wait->is_unwinding()}, {}});
    }
    if (due.empty()) return;
    const std::optional<blocked_state> state = get_blocked_state(*wait);
    for (const probe_message& message : due) {
      if (!state || self_.failed()) return;
      message.head.is_reply ? handle_reply(message, *state) : handle_query(message, *state, now);
    }
  }

 private:
  static constexpr std::size_t max_text_length = 800;
  static constexpr std::size_t max_open_queries = 64;

  using probe_id = std::pair<int, std::uint32_t>;  // the initiator, and its count of probes

  /// What some of a probe's ranks have in common.
  struct summary {
    void merge(const summary& other) {
      has_one_context =
          has_one_context && other.has_one_context && (context == 0 || other.context == 0 || context == other.context);
      if (context == 0) context = other.context;
      is_single_threaded = is_single_threaded && other.is_single_threaded;
      has_unwinding_rank = has_unwinding_rank || other.has_unwinding_rank;
      spans_nodes = spans_nodes || other.spans_nodes;
      lowest_rank = std::min(lowest_rank, other.lowest_rank);
    }

    std::uint64_t context = 0;
    bool has_one_context = true;  // all wait on one communicator
    bool is_single_threaded = true;
    bool has_unwinding_rank = false;
    bool spans_nodes = false;
    int lowest_rank = INT_MAX;
  };

  struct header {
    probe_id probe;
    bool is_urgent = false;  // its initiator is unwinding
    bool is_reply = false;
    std::uint64_t chain = 0;  // of the transfer that a query's sender waits for
    summary ranks{};          // in a reply
  };

  struct probe_message {
    int sender;
    header head;
    std::string calls;
  };

  static_assert(sizeof(header) + max_text_length <= mailbox::longest_buffered);

  /// This rank's part in one probe.
  struct engagement {
    int parent;
    std::uint64_t version;
    header reply;
    std::string calls;
    std::size_t query_count = 0;
    std::size_t reply_count = 0;
  };

  /// The rank cannot go on unless one of `awaited` does.
  struct blocked_state {
    const wait_target& wait;
    small_vector<wait_set::peer> awaited;
    small_vector<wait_set::peer> transfers;
    std::uint64_t version;
  };

  void reset(bool is_asleep, time_point now) {
    is_asleep_ = is_asleep;
    arrived_.clear();
    polled_.clear();
    engagements_.clear();
    next_start_ = now;
    interval_ = self_.home.config.deadlock_delay / 8 + std::chrono::milliseconds{10};
  }

  /// Nothing if something other than a rank may end the wait.
  [[nodiscard]] std::optional<blocked_state> get_blocked_state(const wait_target& wait) const {
    progress_engine& work = *self_.progress;
    if (work.advance_all()) return {};
    wait_set all{self_};
    wait.add_awaited(all);
    for (progress_hook& hook : work.hooks) hook.add_awaited(all);
    if (all.is_open()) return {};
    blocked_state state{wait, all.remote, all.transfers, mix(work.moves, self_.pulse.load(std::memory_order_relaxed))};
    bool needs_one = true;  // of those that must all go on, any one will do
    for (int local_rank = 0; local_rank < self_.local_size(); ++local_rank) {
      if ((all.state().all.contains(local_rank) && std::exchange(needs_one, false)) ||
          all.state().any.contains(local_rank))
        state.awaited.push_back({self_.rank_at(local_rank), 0});
    }
    for (const wait_set::peer peer : state.awaited) state.version = mix(state.version, index(peer.origin));
    return state;
  }

  void handle_query(const probe_message& query, const blocked_state& state, time_point now) {
    // The sender only waits for a transfer that both ranks have started.
    for (const auto& [rank, chain] : state.transfers) {
      if (rank == query.sender && chain == query.head.chain) return;
    }
    header reply{.probe = query.head.probe, .is_urgent = query.head.is_urgent, .is_reply = true};
    if (const auto known = engagements_.find(reply.probe); known != engagements_.end()) {
      if (known->second.version == state.version) send(query.sender, reply, {});
      return;
    }
    // When many ranks wait for one that is slow, only a few of their probes need reach it.
    if (now < preferred_until_ && reply.probe.first > preferred_initiator_ && !reply.is_urgent) return;
    preferred_initiator_ = reply.probe.first;
    preferred_until_ = now + std::chrono::milliseconds{50};

    if (!self_.has_finished(self_.local_rank())) {  // or else it counts as waiting on every communicator
      reply.ranks.context = state.wait.context();
      reply.ranks.has_one_context = reply.ranks.context != 0;
    }
    reply.ranks.has_unwinding_rank = state.wait.is_unwinding();
    reply.ranks.lowest_rank = rank_;
    engagement started{query.sender, state.version, reply, text({"rank ", rank_, " called ", state.wait.describe()})};
    advance(engagements_.emplace(reply.probe, std::move(started)).first->second, state);
  }

  void handle_reply(const probe_message& reply, const blocked_state& state) {
    const auto known = engagements_.find(reply.head.probe);
    if (known == engagements_.end() || known->second.version != state.version) return;
    engagement& local = known->second;
    ++local.reply_count;
    local.reply.ranks.merge(reply.head.ranks);
    if (!reply.calls.empty()) local.calls += "; " + reply.calls;
    advance(local, state);
  }

  /// Each reply allows one more open query, so a rank that waits for any of many busy ranks queries only one.
  void advance(engagement& local, const blocked_state& state) {
    local.calls.resize(std::min(local.calls.size(), max_text_length));
    const std::size_t max_queries = local.reply_count + std::min(local.reply_count + 1, max_open_queries);
    for (; local.query_count < std::min(max_queries, state.awaited.size()); ++local.query_count) {
      const auto [rank, chain] = state.awaited[local.query_count];
      if (chain != 0 || !out_.is_near(rank)) local.reply.ranks.spans_nodes = true;
      send(rank, {.probe = local.reply.probe, .is_urgent = local.reply.is_urgent, .chain = chain}, {});
    }
    if (local.reply_count < state.awaited.size()) return;
    // It reads /proc, so it is left until now: most probes end at a rank that is running.
    local.reply.ranks.is_single_threaded = local.reply.ranks.is_single_threaded && self_.is_single_threaded();
    local.parent != no_rank ? send(local.parent, local.reply, local.calls) : report(local, state.wait);
  }

  void send(int to, const header& head, std::span<const char> calls) {
    small_vector<std::byte> payload;
    for (const byte_span part : {bytes_of_one(head), bytes_of(calls)}) append(payload, part);
    out_.send_or_drop(to, packet::about(0, packet::type::probe), payload);
  }

  /// A rank that is unwinding knows the cause better than the cycle does, so it is left to fail the ranks.
  void report(const engagement& local, const wait_target& wait) const {
    const summary& ranks = local.reply.ranks;
    if (!ranks.spans_nodes) return;  // the `deadlock_watch` finds it
    if (wait.is_unwinding()) throw wait_given_up{};
    if (ranks.has_unwinding_rank) return;
    if (ranks.has_one_context || ranks.is_single_threaded) return self_.fail(certain_deadlock(local.calls));
    if (ranks.lowest_rank == rank_) print_possible_deadlock(self_, local.calls);
  }

  rank_state& self_;
  outbox& out_;
  const int rank_;
  bool is_asleep_ = false;
  std::uint32_t probe_count_ = 0;
  std::vector<probe_message> arrived_;
  std::vector<probe_message> polled_;  // these came before the wait's latest poll
  std::map<probe_id, engagement> engagements_;
  time_point next_start_;
  std::chrono::milliseconds interval_{};
  int preferred_initiator_ = 0;
  time_point preferred_until_;
};

}  // namespace shmwin::detail
