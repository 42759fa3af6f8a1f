#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <map>

#include <shmwin/detail/p2p/message_op.hpp>
#include <shmwin/detail/p2p/outbox.hpp>
#include <shmwin/detail/progress/wait_target.hpp>

namespace shmwin::detail {

/// Bounds the private memory of messages that have come before their receives, by asking senders that are far ahead to
/// hold back. Under the progress engine's lock.
///
/// A hold is renewed while the rank goes on receiving that sender's messages. But a program may send everything first,
/// so the sender's limit doubles if a hold runs out, or if the rank waits for that very sender.
class backlog {
 public:
  backlog(outbox& out, int rank) : out_(out), rank_(rank) {}

  [[nodiscard]] bool holds_any() const { return holds_ != 0; }

  void add(unexpected_message& a) {
    total_ += weight_of(a);
    if (total_ > inbox::most_bytes && a.head.origin != rank_) [[unlikely]]
      count(a);
  }

  void remove(const unexpected_message& a) {
    total_ -= weight_of(a);
    if (a.is_counted || holds_any()) [[unlikely]]
      discount(a);
  }

  [[gnu::cold]] void release_for(const wait_target& wait) {
    for (auto& [sender, s] : senders_) {
      if (!s.is_held() || !wait.needs(sender)) continue;
      s.limit = std::max(s.limit, 2 * s.bytes);
      release(sender, s);
    }
  }

 private:
  using clock = std::chrono::steady_clock;

  struct account {
    [[nodiscard]] bool is_held() const { return held_until != clock::time_point{}; }

    /// It grows with the limit, so that the limit settles however slowly the rank receives.
    [[nodiscard]] std::chrono::milliseconds hold() const {
      return std::chrono::milliseconds{50 + static_cast<long>(limit >> 17U)};
    }

    std::size_t bytes = 0;
    std::size_t limit = 2 * inbox::most_bytes;
    clock::time_point held_until;
  };

  static std::size_t weight_of(const unexpected_message& a) { return sizeof a + a.head.bytes(); }

  [[gnu::noinline]] void count(unexpected_message& a) {
    account& s = senders_[a.head.origin];
    a.is_counted = true;
    s.bytes += weight_of(a);
    if (s.bytes <= s.limit) return;
    if (!s.is_held()) return hold(a.head.origin, s);
    if (clock::now() < s.held_until) return;
    s.limit = 2 * s.bytes;
    release(a.head.origin, s);
  }

  [[gnu::noinline]] void discount(const unexpected_message& a) {
    const auto found = senders_.find(a.head.origin);
    if (found == senders_.end()) return;
    account& s = found->second;
    if (a.is_counted) s.bytes -= weight_of(a);
    if (!s.is_held()) return;
    if (s.bytes <= s.limit / 2) return release(a.head.origin, s);
    if (clock::now() + s.hold() / 2 > s.held_until) hold(a.head.origin, s);
  }

  void hold(int sender, account& s) {
    holds_ += s.is_held() ? 0 : 1;
    s.held_until = clock::now() + s.hold();
    out_.send(sender, packet{0, 0, static_cast<int>(s.hold().count()), packet::type::hold});
  }

  void release(int sender, account& s) {
    --holds_;
    s.held_until = {};
    out_.send(sender, packet::about(0, packet::type::hold));
  }

  outbox& out_;
  int rank_;
  int holds_ = 0;
  std::size_t total_ = 0;
  std::map<int, account> senders_;  // counts only what came while the total was large
};

}  // namespace shmwin::detail
