#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <utility>

#include <shmwin/detail/halo/halo_call.hpp>
#include <shmwin/detail/halo/pending_writes.hpp>

namespace shmwin::detail {

/// A halo's plan with its pending rounds. They complete in order, and a poll advances only the oldest.
///
/// A later round sends without waiting for the earlier ones, unless it reads what one of those writes. Between nodes it
/// does so as it is queued. Within a node it must wait for a shared buffer, so if the rank has left the library by
/// then, the `background_sender` frees that buffer and sends. Under the progress engine's lock, except where said.
class halo_queue final : public halo_plan, progress_hook {
 public:
  using halo_plan::halo_plan;

  /// Whether no round is pending. Needs no lock.
  [[nodiscard]] bool is_empty() const { return is_empty_.load(std::memory_order_acquire); }

  /// Starts `call`, which may be over at once. Takes the lock, if it needs that.
  void push(halo_call& call) {
    rank_state& self = comm.self();
    const bool is_first = is_empty();
    if (is_first && is_over_after_poll(call)) return call.finish();
    const std::scoped_lock guard{*self.progress};
    try {
      append(call);
    } catch (...) {
      self.fail(fault::current());
      throw;
    }
    call.enlist(self);
    if (is_first) return;
    advance();
    if (!call.done() && has_on_node_neighbour()) request_background_sender();
  }

  /// For a round that is over, or that is withdrawn because the ranks have failed.
  void remove(const halo_call& call) {
    const std::uint64_t round = call.round.get_number();
    calls_[round - first_round_] = nullptr;
    writes_.erase(addresses_of(call.round.arrays().written), round);
    while (oldest_round_ < get_end_round() && find_call(oldest_round_) == nullptr) ++oldest_round_;
    if (oldest_round_ == get_end_round()) {
      unlink();
      is_empty_.store(true, std::memory_order_release);
    } else if (const std::size_t over_count = oldest_round_ - first_round_; 2 * over_count > calls_.size()) {
      std::ranges::copy(std::span{calls_}.subspan(over_count), calls_.begin());
      calls_.reset(calls_.size() - over_count);
      first_round_ = oldest_round_;
    }
  }

 private:
  [[nodiscard]] std::uint64_t get_end_round() const { return first_round_ + calls_.size(); }
  [[nodiscard]] halo_call* find_call(std::uint64_t round) const { return calls_[round - first_round_]; }

  [[nodiscard]] bool has_on_node_neighbour() const {
    return std::ranges::any_of(neighbours, [](const neighbour& n) { return n.local_rank >= 0; });
  }

  void append(halo_call& call) {
    const std::uint64_t round = call.round.get_number();
    if (is_empty_.load(std::memory_order_relaxed)) {
      first_round_ = oldest_round_ = unstarted_round_ = round;
      calls_ = {1, &call};
      is_empty_.store(false, std::memory_order_relaxed);
      return comm.self().progress->hooks.push_back(*this);
    }
    // A round that is alone is not recorded until a second one comes.
    if (calls_.size() == 1) record_writes(*calls_[0]);
    call.prerequisite = writes_.find_latest_round(addresses_of(call.round.arrays().read));
    record_writes(call);
    calls_.push_back(&call);
  }

  void record_writes(const halo_call& call) {
    writes_.insert(addresses_of(call.round.arrays().written), call.round.get_number());
  }

  void request_background_sender() noexcept try { comm.self().rank->sender.request(); } catch (...) {
    comm.self().fail(fault::current());
  }

  bool is_over_after_poll(halo_call& call) const noexcept {
    return is_over_or_failed(comm.self(), call, [&] { return call.round(); });
  }

  bool advance() noexcept override {
    was_polled_ = true;
    bool moved = false;
    for (halo_call* oldest = nullptr; is_over_after_poll(*(oldest = find_call(oldest_round_))); moved = true) {
      ++comm.self().progress->moves;
      const bool is_last =
          std::ranges::none_of(std::span{calls_}.subspan(oldest_round_ - first_round_ + 1), std::identity{});
      remove(*oldest);
      oldest->finish();
      if (is_last) return true;  // another thread may already have destroyed the halo
    }
    start_independent_rounds();
    return moved;
  }

  void start_independent_rounds() noexcept try {
    unstarted_round_ = std::max(unstarted_round_, oldest_round_ + 1);
    for (; unstarted_round_ < get_end_round() && comm.self().is_working(); ++unstarted_round_) {
      halo_call& call = *find_call(unstarted_round_);
      if (call.prerequisite >= oldest_round_) return;
      call.round.start_transfers(false);
    }
  } catch (...) {
    comm.self().fail(fault::current());
  }

  send_state advance_on_node_sends() noexcept override try {
    send_state state = send_state::idle;
    const bool is_rank_polling = std::exchange(was_polled_, false);
    for (neighbour& n : neighbours) {
      while (n.local_rank >= 0 && n.sent_round + 1 < get_end_round() && comm.self().is_working()) {
        state = std::max(state, send_state::pending);
        if (is_rank_polling || n.sent_round + 1 >= unstarted_round_) break;
        if (n.read_round < n.sent_round && !find_call(n.sent_round)->round.try_save_received(n)) break;
        find_call(n.sent_round + 1)->round.send_on_node(n);
        ++comm.self().progress->moves;
        state = send_state::moved;
      }
    }
    return state;
  } catch (...) {
    comm.self().fail(fault::current());
    return send_state::idle;
  }

  void add_awaited(wait_set& set) override { find_call(oldest_round_)->round.add_awaited(set); }

  small_vector<halo_call*> calls_;  // from `first_round_` on; null if over
  std::uint64_t first_round_ = 0;
  std::uint64_t oldest_round_ = 0;     // that is pending
  std::uint64_t unstarted_round_ = 0;  // the first that may not send yet
  pending_writes writes_;
  bool was_polled_ = false;  // by the rank, since the background sender last looked
  std::atomic<bool> is_empty_{true};
};

/// A round that keeps its halo alive.
class queued_round final : public halo_call {
 public:
  queued_round(std::shared_ptr<halo_queue> queue, const halo_args& args, bool nonblocking)
      : halo_call(*queue, args, nonblocking), queue_(std::move(queue)) {}

 private:
  void stop() override { queue_->remove(*this); }

  const std::shared_ptr<halo_queue> queue_;
};

}  // namespace shmwin::detail
