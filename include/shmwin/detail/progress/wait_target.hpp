#pragma once

#include <cstdint>
#include <exception>
#include <string>

#include <shmwin/detail/base/small_vector.hpp>
#include <shmwin/detail/progress/rank_state.hpp>
#include <shmwin/detail/progress/wait_record.hpp>

namespace shmwin::detail {

/// Collects whom a rank waits for, as the local ranks that `target` knows them by.
class wait_set {
 public:
  explicit wait_set(const rank_state& target) : target_(target) {}

  /// Something else can end the wait: a transfer under way, MPI, or time.
  void leave_open() { open_ = true; }

  /// The wait may end if this local rank goes on. It is counted as `state` counts it.
  void add_one(const rank_state& state, int local_rank) {
    const int here = translate(state, local_rank);
    here >= 0 ? state_.any.insert(here) : leave_open();
  }

  /// The wait may end if all of these go on. That is recorded exactly for one channel, the first `sequence`. For any
  /// other it is weakened to "any of these", which can hide a deadlock but not invent one.
  void add_all(const rank_state& state, const rank_set& ranks, const void* sequence) {
    if (sequence == first_sequence_) return;
    for (int local_rank = 0; local_rank < state.local_size(); ++local_rank) {
      if (!ranks.contains(local_rank)) continue;
      if (first_sequence_ != nullptr) {
        add_one(state, local_rank);
      } else if (const int here = translate(state, local_rank); here >= 0) {
        state_.all.insert(here);
      }
    }
    if (first_sequence_ == nullptr) first_sequence_ = sequence;
    if (ranks.empty() || state_.all.empty()) leave_open();
  }

  /// A rank as `target` counts them over all nodes, and the chain of the collective that concerns it, or 0.
  struct peer {
    int origin;
    std::uint64_t chain;
  };

  /// The wait may end if this rank goes on, which it reaches through the network.
  void add_remote(const rank_state& state, peer p) { &state == &target_ ? remote.push_back(p) : leave_open(); }

  [[nodiscard]] bool is_open() const { return open_ || (state_.all.empty() && state_.any.empty() && remote.empty()); }
  [[nodiscard]] const wait_state& state() const { return state_; }

  small_vector<peer> remote;
  small_vector<peer> transfers;  ///< Those with whom a collective has a send or a receive open.

 private:
  /// The same rank as the target counts it, or a negative number if it has no such rank.
  [[nodiscard]] int translate(const rank_state& state, int local_rank) const {
    if (&state == &target_) return local_rank;
    int here = target_.local_size() - 1;
    while (here >= 0 && target_.control_of(here).identity != state.control_of(local_rank).identity) --here;
    return here;
  }

  const rank_state& target_;
  wait_state state_{};
  const void* first_sequence_ = nullptr;
  bool open_ = false;
};

/// Ends a wait that `is_unwinding`, and would not end otherwise.
struct wait_given_up : std::exception {};

/// Something that can be waited for. Nothing here is called until a wait has become long.
class wait_target {
 public:
  /// The call and its line. Empty if the program has no request for it.
  [[nodiscard]] virtual std::string describe() const { return {}; }

  /// "rank 0 waited in barrier at heat.cpp:61 for rank 2"
  [[nodiscard]] virtual std::string describe_wait() const { return describe(); }

  /// Fails the ranks if all who could end the wait have left.
  virtual void check_hope() const {}

  /// Adds the ranks that could end it. Under the progress engine's lock.
  virtual void add_awaited(wait_set& awaited) const { awaited.leave_open(); }

  /// That of its communicator, the same as for the communicator's `node()`; or 0.
  [[nodiscard]] virtual std::uint64_t context() const { return 0; }

  /// Whether it may need the rank that the backend started as `origin` to get further.
  [[nodiscard]] virtual bool needs(int /*origin*/) const { return false; }

  /// Whether it is a request that an exception is destroying.
  [[nodiscard]] virtual bool is_unwinding() const { return false; }

 protected:
  ~wait_target() = default;
};

}  // namespace shmwin::detail
