#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <list>
#include <map>
#include <span>
#include <vector>

#include <shmwin/detail/base/bytes.hpp>
#include <shmwin/detail/base/small_vector.hpp>
#include <shmwin/detail/p2p/inbox.hpp>
#include <shmwin/detail/progress/rank_state.hpp>
#include <shmwin/detail/progress/request_state.hpp>

namespace shmwin::detail {

/// Names a copy of one of an inbox's `stream_counters`. There is none if the receiver only waits for the fragments.
struct shared_stream {
  std::uint32_t counter = UINT32_MAX;
  std::uint32_t copy = 0;
};

/// Sends a rank's packets: into an inbox on its node, or over the network. Those that find an inbox full wait here, and
/// so do messages for a rank that has asked for a hold. Each destination has one queue for messages and what must
/// follow them, and one for the rest. A packet for another node is posted at once, and only its completion waits here.
/// Ranks are counted as the backend started them. Under the progress engine's lock, except where said.
class outbox {
 public:
  static constexpr std::size_t fragment_size = std::size_t{32} << 10U;

  outbox(rank_state& self, int rank, inbox* inboxes)
      : contacted(self.home.net != nullptr ? index(self.home.ranks.size()) : 0, false),
        self_(self),
        ranks_(self.home.ranks),
        here_(ranks_[rank]),
        inboxes_(inboxes),
        heads_(ranks_.members().size()) {}

  [[nodiscard]] bool is_near(int rank) const { return ranks_.is_near(rank); }

  [[nodiscard]] bool is_backed_up() const { return backed_up_.load(std::memory_order_acquire); }

  /// Whether the rank has sent so much since it last read its own inbox that a hold may be lying there. Needs no lock.
  [[nodiscard]] bool is_far_ahead() const { return unheard_.load(std::memory_order_relaxed) > 4 * inbox::most_bytes; }
  void note_inbox_read() { unheard_.store(0, std::memory_order_relaxed); }

  /// A hold ends by itself, since the receiver may have left the library to wait for this rank elsewhere.
  [[gnu::cold]] void hold(int to, std::chrono::milliseconds length) {
    const std::chrono::milliseconds timeout = self_.home.config.timeout;
    waiting_[queue_for(to, packet::type::eager)].held_until =
        clock::now() + (timeout.count() != 0 ? std::min(length, timeout / 2) : length);
    backed_up_.store(true, std::memory_order_relaxed);
    self_.note_progress();
  }

  /// Succeeds if the destination is on the node and has room, and nothing is waiting here. Needs no lock.
  [[nodiscard]] bool send_at_once(int to, packet p, byte_span payload) {
    return is_near(to) && !is_backed_up() && try_push(to, p, payload);
  }

  /// `finishes`, if given, is finished when the last of `payload` has gone, which must last until then.
  void send(int to, const packet& p, byte_span payload = {}, request_state* finishes = nullptr) {
    send(to, {p, payload, {}, finishes});
  }

  /// Sends `data` to a rank of the node, and finishes `send`, unless the receiver draws some of the fragments itself.
  void send_fragments(int to, std::uint64_t receive, byte_span data, request_state& send, shared_stream stream) {
    this->send(to, {packet::about(receive, packet::type::fragment),
                    data,
                    {},
                    &send,
                    0,
                    stream,
                    divide_up(data.size(), fragment_size)});
  }

  /// A few words, which are copied.
  template <class Note>
  void send_note(int to, const packet& p, const Note& note, request_state* finishes = nullptr) {
    item i{p, {}, {}, finishes, sizeof note};
    store(i.note.data(), note);
    static_assert(sizeof note <= sizeof i.note);
    send(to, i);
  }

  /// For a packet that is sent again if it is lost.
  void send_or_drop(int to, const packet& p, byte_span payload) {
    if (is_near(to)) {
      try_push(to, p, payload);
    } else if (!self_.home.net->is_congested(here_)) {
      post(to, p, payload);
    }
  }

  /// Whether any packet for a rank of the node is waiting.
  [[nodiscard]] bool has_on_node_packets() const {
    return std::ranges::any_of(waiting_, [&](const auto& queue) { return is_near(queue.first / 2); });
  }

  /// Returns whether any packet has gone. With `is_on_node_only` it does not call the network.
  bool flush(bool is_on_node_only = false) {
    if (waiting_.empty()) return false;
    const std::size_t before = sent_;
    for (auto at = waiting_.begin(); at != waiting_.end();) {
      auto& [items, held_until] = at->second;
      const bool is_held = (is_on_node_only && !is_near(at->first / 2)) ||
                           (held_until != clock::time_point{} && clock::now() < held_until);
      while (!is_held && !items.empty() && try_send(at->first / 2, items.front())) items.pop_front();
      at = !is_held && items.empty() ? waiting_.erase(at) : std::next(at);
    }
    backed_up_.store(!waiting_.empty(), std::memory_order_release);
    return sent_ != before;
  }

  /// For each rank, whether it is on another node and has been sent a message.
  small_vector<bool> contacted;

 private:
  struct item {
    packet head;
    byte_span payload;
    std::array<std::byte, 24> note;
    request_state* finishes;
    std::size_t note_size = 0;
    shared_stream stream{};
    std::size_t fragments = 0;
    network::ticket ticket = 0;

    [[nodiscard]] byte_span get_payload() { return note_size != 0 ? byte_span{note.data(), note_size} : payload; }
  };

  using clock = std::chrono::steady_clock;

  struct queue {
    std::list<item> items;
    clock::time_point held_until;
  };

  static int queue_for(int to, packet::type kind) {
    using type = packet::type;
    return 2 * to + (kind == type::eager || kind == type::rts || kind == type::ping || kind == type::departure ? 1 : 0);
  }

  void send(int to, item i) {
    if (!is_near(to)) {
      i.ticket = post(to, i.head, i.get_payload());
      if (i.finishes == nullptr) return;
    }
    if (!waiting_.contains(queue_for(to, i.head.kind)) && try_send(to, i)) return;
    waiting_[queue_for(to, i.head.kind)].items.push_back(i);
    backed_up_.store(true, std::memory_order_relaxed);
  }

  bool try_send(int to, item& i) {
    if (i.head.kind == packet::type::fragment) return try_send_fragments(to, i);
    if (!(is_near(to) ? try_push(to, i.head, i.get_payload()) : self_.home.net->is_sent(here_, i.ticket))) return false;
    ++sent_;
    if (i.finishes != nullptr) i.finishes->finish();
    return true;
  }

  /// Once the receiver has drawn the rest, the send and its data may be gone.
  bool try_send_fragments(int to, item& i) {
    auto& counters = inboxes_[ranks_[to].local_rank].stream_counters;
    piece_counter* const shared = i.stream.counter < counters.size() ? &counters[i.stream.counter] : nullptr;
    for (; !i.payload.empty(); ++sent_) {
      if (shared != nullptr && !shared->draw(i.stream.copy, i.fragments)) return true;
      const std::size_t length = std::min(fragment_size, i.payload.size());
      if (!try_push(to, i.head, i.payload.first(length))) return shared != nullptr ? shared->put_back() : void(), false;
      i.payload = i.payload.subspan(length);
      self_.note_progress();
    }
    i.finishes->finish();
    return true;
  }

  void complete_header(packet& p, byte_span payload) {
    p.origin = here_.origin;
    p.set_bytes(payload.size());
    unheard_.store(unheard_.load(std::memory_order_relaxed) + line_size + payload.size(), std::memory_order_relaxed);
  }

  /// For a rank `to` of another node.
  network::ticket post(int to, packet p, byte_span payload) {
    complete_header(p, payload);
    if (p.kind == packet::type::eager || p.kind == packet::type::rts) contacted[index(to)] = true;
    return self_.home.net->post(here_, ranks_[to], bytes_of_one(p), payload);
  }

  /// For a rank `to` of this node. False if its inbox is full.
  bool try_push(int to, packet p, byte_span payload) {
    const place there = ranks_[to];
    complete_header(p, payload);
    const bool pushed = inboxes_[there.local_rank].push(p, payload.data(), heads_[index(there.local_rank)]);
    if (self_.sleepers().load(std::memory_order_relaxed) != 0) [[unlikely]]
      self_.wake(there.local_rank, !pushed);
    return pushed;
  }

  rank_state& self_;
  const layout& ranks_;
  const place here_;
  inbox* inboxes_;
  std::vector<std::atomic<inbox::position>> heads_;
  std::map<int, queue> waiting_;
  std::atomic<std::size_t> unheard_{0};
  std::atomic<bool> backed_up_{false};
  std::size_t sent_ = 0;
};

}  // namespace shmwin::detail
