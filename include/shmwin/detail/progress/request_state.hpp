#pragma once

#include <atomic>
#include <exception>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include <shmwin/detail/base/chain.hpp>
#include <shmwin/detail/base/function_ref.hpp>
#include <shmwin/detail/progress/waiter.hpp>
#include <shmwin/status.hpp>

namespace shmwin::detail {

class endpoint;

/// A window that its rank has destroyed, and that stays in the pool for as long as this lives.
struct lingering_window {
  virtual ~lingering_window() = default;
  [[nodiscard]] virtual bool contains(const void* data) const = 0;
};

/// An operation that goes on in the background. Whichever thread finishes it publishes that by a release of `done_`.
/// Between `enlist` and then, it is touched only under the lock of its rank's progress engine.
class request_state : public wait_target, public link<request_state> {
 public:
  virtual ~request_state() = default;

  [[nodiscard]] bool done() const { return done_.load(std::memory_order_acquire); }

  void enlist(rank_state& self) {
    self_ = &self;
    self.progress->under_way.push_back(*this);
    self.progress->count(+1);
  }

  void set_error(std::exception_ptr error) { error_ = std::move(error); }

  void finish() {
    if (self_ != nullptr) {
      link<request_state>::unlink();
      std::exchange(self_, nullptr)->progress->count(-1);
    }
    done_.store(true, std::memory_order_release);
  }

  /// For when the ranks have failed or ended. After it no thread touches the operation's buffers.
  [[gnu::cold]] void withdraw(const rank_state& self, const std::exception_ptr& why = {}) {
    const std::scoped_lock guard{*self.progress};
    if (done()) return;
    error_ = why;
    stop();
    finish();
  }

  /// Lets go of what `retain_for` has given it. Not under the lock, since that may destroy a communicator.
  void release_retained() {
    if (!leases_.empty()) leases_.clear();
  }

  [[nodiscard]] bool has_error() const { return static_cast<bool>(error_); }
  void rethrow_error() const {
    if (error_) std::rethrow_exception(error_);
  }

  /// Advances the rank's work, and says whether this is done.
  virtual bool poll(const rank_state& self) { return self.progress->advance(), done(); }

  /// Finishes it at once, if no other rank knows of it yet. Takes the lock itself.
  virtual bool cancel() { return false; }

  /// Whether all who could end it have left. If so, `check_hope` fails the ranks.
  [[nodiscard]] virtual bool is_hopeless() const { return false; }

  [[nodiscard]] virtual bool may_use(const lingering_window& /*window*/) const { return false; }

  /// Whether other ranks may still get calls or messages from it on the communicator of `end`.
  [[nodiscard]] virtual bool needs_communicator(const endpoint& /*end*/) const { return false; }

  /// Keeps `resource`, which the program has destroyed, alive for the rank's pending operations that `need` it. Without
  /// the memory for that the ranks fail, after which no operation goes on.
  static void retain_for(rank_state& self, const std::shared_ptr<const void>& resource,
                         function_ref<bool(const request_state&)> need) noexcept try {
    const std::scoped_lock guard{*self.progress};
    for (request_state& p : self.progress->under_way) {
      if (need(p)) p.leases_.push_back(resource);
    }
  } catch (const std::bad_alloc&) {
    self.fail(fault::current());
  }

  /// Describes one of the rank's requests that is not done, if there is one.
  [[gnu::cold]] static std::string describe_any(const rank_state& self) {
    const std::scoped_lock guard{*self.progress};
    for (const request_state& p : self.progress->under_way) {
      if (p.self_ == &self && !p.describe().empty()) return p.describe();
    }
    return {};
  }

  status outcome;
  std::shared_ptr<endpoint> end;  ///< Its communicator. Null if it was over at once and has no observer.
  int exceptions = 0;             ///< How many exceptions were in flight when it began.

 private:
  /// Takes it out of whatever would advance it.
  virtual void stop() {}

  rank_state* self_ = nullptr;
  std::atomic<bool> done_{false};
  std::exception_ptr error_;
  std::vector<std::shared_ptr<const void>> leases_;
};

/// Waits until `poll` says that `op` is done. If the wait ends otherwise, the ranks fail and it is withdrawn.
/// `what` is the operation, or the call that waits for it.
template <pollable Poll>
void await(rank_state& self, request_state& op, const wait_target& what, Poll&& poll) try {
  wait(self, what, poll);
} catch (...) {
  self.fail(fault::current());
  op.withdraw(self, std::current_exception());
  throw;
}

}  // namespace shmwin::detail
