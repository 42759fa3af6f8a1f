#pragma once

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <mutex>
#include <string>
#include <utility>

#include <shmwin/detail/base/label.hpp>
#include <shmwin/detail/base/small_vector.hpp>
#include <shmwin/detail/progress/deadlock_report.hpp>
#include <shmwin/detail/progress/wait_target.hpp>

namespace shmwin::detail {

/// Looks for a deadlock on behalf of a wait that has slept for a while. It lasts until that wait makes any progress.
///
/// At each tick the rank advances all its work, and publishes whom it waits for. If nothing has moved or changed, it
/// counts a poll instead. The suspects are the largest set of ranks of which each is held by the set. Their records may
/// be stale, so they are only found stuck when each has kept its version for three more polls. By then each has looked
/// for all that the others did before they were suspected, and none has done anything since.
///
/// One thread at a time uses a communicator, so suspects that all wait on the same one will never go on. If they wait
/// on several, that is certain only if none of them has another thread. Otherwise the cycle is only printed.
class deadlock_watch {
 public:
  deadlock_watch(rank_state& self, const wait_target& what) : self_(self), rank_(*self.rank), what_(what) {}
  deadlock_watch(const deadlock_watch&) = delete;
  deadlock_watch& operator=(const deadlock_watch&) = delete;

  [[gnu::cold, gnu::noinline]] ~deadlock_watch() {
    if (!publishes_) return;
    const std::scoped_lock guard{rank_.progress};
    for (rank_state& state : rank_.states) {
      if (state.closed) continue;
      state.own_control().wait.withdraw();
      state.own_control().sleeping_thread = 0;
    }
    if (self_.other_nodes) self_.other_nodes->tick(nullptr, {});
    rank_.is_watched = false;
  }

  /// Is called between any two polls of the wait. Fails the ranks if they are sure to be stuck.
  [[gnu::cold]] void tick(std::chrono::steady_clock::time_point now) {
    if (publishes_ && self_.other_nodes) {
      const std::scoped_lock guard{rank_.progress};
      self_.other_nodes->tick(&what_, now);
    }
    if (now < next_tick_) return;
    next_tick_ = now + self_.home.config.deadlock_delay / 10;
    publishes_ = publishes_ || !rank_.is_watched.exchange(true);
    if (!publishes_) return;
    publish();
    if (suspects_.empty()) return find_suspects();
    if (!is_certain_) publish_single_threaded();
    bool have_polled = true;
    for (int local_rank = 0; local_rank < self_.local_size(); ++local_rank) {
      if (!suspects_.contains(local_rank)) continue;
      have_polled = have_polled && record_of(local_rank).polls >= seen_[index(local_rank)].polls + 3;
      if (record_of(local_rank).version != seen_[index(local_rank)].version) return static_cast<void>(suspects_ = {});
    }
    if (have_polled) report(std::exchange(suspects_, {}));
  }

 private:
  struct sighting {
    std::uint64_t version;
    std::uint64_t polls;
  };

  [[nodiscard]] wait_record& record_of(int local_rank) const { return self_.control_of(local_rank).wait; }

  /// Publishes the rank's wait for each time that it has started ranks, since others may wait for it on any of those.
  void publish() {
    const std::scoped_lock guard{rank_.progress};
    rank_.progress.advance_all();
    std::uint64_t moves = rank_.progress.moves;
    for (const rank_state& state : rank_.states) moves += state.pulse.load(std::memory_order_relaxed);
    const bool has_moved = std::exchange(moves_, moves) != moves;
    for (rank_state& state : rank_.states) {
      if (state.closed) continue;
      state.own_control().sleeping_thread = get_thread_id();
      wait_set awaited{state};
      what_.add_awaited(awaited);
      for (progress_hook& a : rank_.progress.hooks) a.add_awaited(awaited);
      wait_state waits = awaited.state();
      waits.context = &state == &self_ ? what_.context() : 0;
      waits.unwinding = what_.is_unwinding();
      wait_record& record = state.own_control().wait;
      if (awaited.is_open() || !awaited.remote.empty()) {
        record.withdraw();
        continue;
      }
      store_text(waits.call, what_.describe());
      !has_moved&& record.is_published() && record.state() == waits ? static_cast<void>(++record.polls)
                                                                    : record.publish(waits);
    }
  }

  void publish_single_threaded() const {
    const wait_record& local = record_of(self_.local_rank());
    if (local.single_threaded == local.version || !self_.is_single_threaded()) return;
    const std::scoped_lock guard{rank_.progress};
    for (const rank_state& state : rank_.states) {
      if (!state.closed) state.own_control().wait.single_threaded = state.own_control().wait.version.load();
    }
  }

  void find_suspects() {
    const int me = self_.local_rank();
    rank_set asleep{};
    seen_.reset(index(self_.local_size()));
    for (int local_rank = 0; local_rank < self_.local_size(); ++local_rank) {
      seen_[index(local_rank)].version = record_of(local_rank).version;
      if (seen_[index(local_rank)].version % 2 == 1) asleep.insert(local_rank);
    }
    if (!asleep.contains(me) || !record_of(me).state().is_held_by(asleep)) return;

    states_.reset(seen_.size());
    for (int local_rank = 0; local_rank < self_.local_size(); ++local_rank) {
      if (asleep.contains(local_rank)) states_[index(local_rank)] = record_of(local_rank).state();
    }
    suspects_ = held_by_each_other(waiting_on(what_.context(), asleep));
    is_certain_ = suspects_.contains(me);
    if (!is_certain_) suspects_ = held_by_each_other(asleep);
    if (!suspects_.contains(me)) suspects_ = {};
    for (int local_rank = 0; local_rank < self_.local_size(); ++local_rank)
      seen_[index(local_rank)].polls = record_of(local_rank).polls;
  }

  [[nodiscard]] rank_set held_by_each_other(rank_set stuck) const {
    const auto erase_if_free = [&](int local_rank) {
      if (stuck.contains(local_rank) && !states_[index(local_rank)].is_held_by(stuck)) stuck.erase(local_rank);
    };
    // In both directions, so that a chain of neighbours takes one pass and not one for each rank.
    for (rank_set before{}; before != stuck;) {
      before = stuck;
      for (int local_rank = 0; local_rank < self_.local_size(); ++local_rank) erase_if_free(local_rank);
      for (int local_rank = self_.local_size() - 1; local_rank >= 0; --local_rank) erase_if_free(local_rank);
    }
    return stuck;
  }

  /// A rank that is unwinding knows the cause better than the cycle does, so it is left to fail the ranks.
  void report(const rank_set& stuck) {
    if (what_.is_unwinding()) throw wait_given_up{};
    int lowest = self_.local_size();
    bool is_new = true;
    bool are_single_threaded = true;
    for (int local_rank = self_.local_size() - 1; local_rank >= 0; --local_rank) {
      if (!stuck.contains(local_rank)) continue;
      if (states_[index(local_rank)].unwinding) return;
      is_new = is_new && record_of(local_rank).printed != seen_[index(local_rank)].version;
      are_single_threaded =
          are_single_threaded && record_of(local_rank).single_threaded == seen_[index(local_rank)].version;
      lowest = local_rank;
    }
    if (is_certain_ || are_single_threaded) return self_.fail(certain_deadlock(describe_stuck(self_, stuck, states_)));
    if (!std::exchange(has_found_cycle_, true)) return;  // the other suspects may not have counted their threads yet
    if (!is_new || lowest != self_.local_rank() || holds_certain_deadlock(stuck)) return;
    for (int local_rank = 0; local_rank < self_.local_size(); ++local_rank) {
      if (stuck.contains(local_rank)) record_of(local_rank).printed = seen_[index(local_rank)].version;
    }
    print_possible_deadlock(self_, describe_stuck(self_, stuck, states_));
  }

  /// Whether some of `stuck` are deadlocked on one communicator. If so, those ranks are about to report it.
  [[nodiscard]] bool holds_certain_deadlock(const rank_set& stuck) const {
    for (int local_rank = 0; local_rank < self_.local_size(); ++local_rank) {
      if (stuck.contains(local_rank) &&
          !held_by_each_other(waiting_on(states_[index(local_rank)].context, stuck)).empty())
        return true;
    }
    return false;
  }

  /// A rank that has left its body counts as waiting on every communicator.
  [[nodiscard]] rank_set waiting_on(std::uint64_t context, rank_set among) const {
    for (int local_rank = 0; local_rank < self_.local_size(); ++local_rank) {
      if (among.contains(local_rank) &&
          (context == 0 || (states_[index(local_rank)].context != context && !self_.has_finished(local_rank))))
        among.erase(local_rank);
    }
    return among;
  }

  rank_state& self_;
  rank_globals& rank_;
  const wait_target& what_;
  std::chrono::steady_clock::time_point next_tick_;
  bool publishes_ = false;  // if not, another thread of the rank does
  std::uint64_t moves_ = 0;
  rank_set suspects_{};
  bool is_certain_ = false;
  bool has_found_cycle_ = false;
  small_vector<sighting> seen_;
  small_vector<wait_state> states_;
};

}  // namespace shmwin::detail
