#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include <shmwin/detail/progress/progress_engine.hpp>
#include <shmwin/detail/progress/rank_state.hpp>
#include <shmwin/detail/progress/request_state.hpp>
#include <shmwin/detail/progress/task.hpp>
#include <shmwin/detail/sync/agreement.hpp>
#include <shmwin/detail/sync/call_report.hpp>
#include <shmwin/detail/sync/channel.hpp>
#include <shmwin/detail/sync/overlap_check.hpp>

namespace shmwin::detail {

/// For a handler around a collective call: throws what the caller should get.
[[noreturn, gnu::cold, gnu::noinline]] inline void leave_call(rank_state& self) {
  try {
    throw;
  } catch (const agreed_fault& agreed) {
    agreed.why.rethrow();
  } catch (...) {
    self.fail(fault::current());
    throw;
  }
}

/// One poll of a request's work. Says whether that is over; if an exception has ended it, that is the request's error.
template <pollable Poll>
bool is_over_or_failed(rank_state& self, request_state& op, Poll poll) noexcept try {
  self.require_open();
  if (self.failed()) self.throw_failure(true);
  try {
    return poll();
  } catch (...) {
    leave_call(self);
  }
} catch (...) {
  op.set_error(std::current_exception());
  return true;
}

/// A collective call that waits its turn on a channel.
class queued_call : public request_state, public link<queued_call> {
 public:
  queued_call(const call& c, channel& steps, const endpoint& owner) : what(c), steps_(steps), owner_(owner) {}

  [[nodiscard]] bool needs_communicator(const endpoint& end) const override { return &owner_ == &end && !what.refused; }

  [[nodiscard]] std::string describe_wait() const override {
    return check_in && !check_in->done() ? check_in->describe_wait() : steps_.describe_wait();
  }

  [[nodiscard]] std::string describe() const override {
    return what.refused ? std::string{} : call_report{what}.describe();
  }

  [[nodiscard]] bool may_use(const lingering_window& window) const override {
    if (!footprint_) return false;
    bool found = false;
    for (const std::byte* start : footprint_->starts) found = found || window.contains(start);
    return found;
  }

  /// The footprint that `what` refers to lasts only until the rank's next call.
  [[gnu::noinline]] void keep_footprint() {
    footprint_ = std::make_unique<footprint>(*what.in_windows);
    what.in_windows = footprint_.get();
  }

  void add_awaited(wait_set& awaited) const override {
    check_in && !check_in->done() ? check_in->add_awaited(awaited) : steps_.add_awaited(awaited);
  }
  [[nodiscard]] std::uint64_t context() const override { return steps_.context(); }
  [[nodiscard]] bool needs(int origin) const override { return steps_.needs(origin); }

  call what;
  bool belongs_to_queue = false;
  bool has_begun = false;
  task work;
  std::unique_ptr<fault> refusal;         ///< Why the call is refused, if it is.
  std::unique_ptr<queued_call> check_in;  ///< If the call spans nodes, its step in the node's own sequence.

 private:
  friend class call_queue;

  bool take_turn() {
    if (!has_begun) {
      if (check_in && !check_in->done()) return false;
      if (refusal) steps_.explain_refusal(*refusal);
      steps_.begin(what);
      has_begun = true;
      if (what.in_windows != nullptr && !check_in) overlap_.emplace(steps_, *what.in_windows);
    }
    if (overlap_ && !(*overlap_)()) return false;
    return proceed();
  }

  virtual bool proceed() { return work(); }

  void stop() override {
    link<queued_call>::unlink();
    work = {};
    if (!check_in || check_in->done()) return;
    check_in->stop();
    check_in->finish();
  }

  channel& steps_;
  const endpoint& owner_;
  std::unique_ptr<footprint> footprint_;
  std::optional<overlap_check> overlap_;
};

/// The non-blocking calls of one channel. They run one after another, in the order in which all ranks made them.
/// A call belongs to its request. A refused one has none, and belongs to the queue.
class call_queue final : progress_hook {
 public:
  explicit call_queue(rank_state& self) : self_(self) {}
  call_queue(const call_queue&) = delete;
  call_queue& operator=(const call_queue&) = delete;
  ~call_queue() {
    const std::scoped_lock guard{*self_.progress};
    while (queued_call* c = calls_.front()) conclude(*c);
    unlink();
  }

  /// Whether no non-blocking call is queued. Only then may a blocking call use the channel.
  [[nodiscard]] bool empty() const { return empty_.load(std::memory_order_acquire); }

  /// A call that has the channel to itself starts as a blocking one does, without the lock, and may be over at once.
  [[gnu::flatten]] void push(queued_call& c) noexcept {
    const bool is_first = empty();
    const bool over = is_first && is_over_after_turn(c);
    if (over && !c.check_in) return conclude(c);
    const std::scoped_lock guard{*self_.progress};
    if (over) return conclude(c);
    if (empty_.load(std::memory_order_relaxed)) self_.progress->hooks.push_back(*this);
    empty_.store(false, std::memory_order_relaxed);
    c.enlist(self_);
    calls_.push_back(c);
    if (!is_first) advance();
  }

  bool advance() noexcept override {
    bool moved = false;
    for (; calls_.front() != nullptr && is_over_after_turn(*calls_.front()); moved = true) conclude(*calls_.front());
    if (moved) ++self_.progress->moves;
    if (calls_.front() != nullptr) return moved;
    unlink();
    empty_.store(true, std::memory_order_release);
    return moved;
  }

 private:
  void add_awaited(wait_set& awaited) override {
    if (const queued_call* first = calls_.front()) first->add_awaited(awaited);
  }

  bool is_over_after_turn(queued_call& c) noexcept {
    return is_over_or_failed(self_, c, [&] { return c.take_turn(); });
  }

  static void conclude(queued_call& c) {
    const std::unique_ptr<queued_call> owned{c.belongs_to_queue ? &c : nullptr};
    c.stop();
    c.finish();
  }

  rank_state& self_;
  chain<queued_call> calls_;
  std::atomic<bool> empty_{true};
};

}  // namespace shmwin::detail
