#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <concepts>
#include <cstdint>
#include <utility>

#include <shmwin/detail/os/processor.hpp>
#include <shmwin/detail/os/system.hpp>
#include <shmwin/detail/progress/deadlock_watch.hpp>
#include <shmwin/detail/progress/rank_state.hpp>
#include <shmwin/detail/progress/wait_target.hpp>

namespace shmwin::detail {

/// Fills the time between two polls: it spins, then yields, then sleeps, and advances the rank's other work meanwhile.
///
/// A sleeper counts itself in `sleepers`, writes whom it awaits in its `doorbell`, polls once more, and sleeps while
/// the doorbell is unchanged. A rank that has set a flag reads `sleepers`, and clears the doorbells that name it.
/// That rank has no fence between its store and its load, which would double the cost of a broadcast. So it can miss
/// a sleeper who arrives while the store is in flight. Every sleep is therefore bounded, and the first is short.
class waiter {
 public:
  /// Stands in `rank_state::awaited` for a transfer between nodes, which moves only while it is polled.
  static constexpr std::uint32_t awaits_network = rank_state::awaits_anyone - 1;

  waiter(rank_state& self, const wait_target& what) : self_(self), what_(what), spins_(self.quick_spins()) {}
  waiter(const waiter&) = delete;
  waiter& operator=(const waiter&) = delete;
  ~waiter() {
    if (wish_ != rank_state::awake) get_up();
  }

  /// Throws if the ranks have failed or the time is up.
  void pause() {
    if (spins_ > 0) {
      --spins_;
      relax();
    } else {
      pause_longer();
    }
  }

 private:
  using clock = std::chrono::steady_clock;
  using microseconds = std::chrono::microseconds;

  static constexpr int later_spins = 4;               // between looks at the rank's other work
  static constexpr unsigned spinning_polls = 256;     // some 30 us, after which a system call no longer shows
  static constexpr unsigned yields_per_poll = 64;     // on shared processors, polling MPI each time triples a barrier
  static constexpr microseconds yielding_time{1000};  // some 20 times the cost of being woken
  static constexpr microseconds network_yielding_time{50000};
  static constexpr microseconds shortest_sleep{50};
  static constexpr microseconds longest_polled_sleep{400};
  static constexpr microseconds longest_sleep{20000};

  [[gnu::noinline]] void pause_longer() {
    self_.require_open();

    // What was posted before the failure still counts, so that a call which all ranks made ends alike on all.
    if (saw_failure_) self_.throw_failure(true);
    saw_failure_ = self_.failed();
    if (saw_failure_) return;

    const bool moved = self_.progress->advance();
    const std::uint32_t pulse = self_.pulse.load(std::memory_order_relaxed);
    if (pulse != pulse_) stuck_since_ = {};
    if (moved || pulse != pulse_) {
      pulse_ = pulse;
      polls_ = 0;
      idle_since_ = {};
      if (wish_ != rank_state::awake) get_up();
      if (moved) {
        if (self_.home.config.timeout.count() != 0) check_time(clock::now());
        return;
      }
    }
    if (++polls_ % yields_per_poll == 0) self_.poll_host();
    if (!self_.is_oversubscribed() && polls_ < spinning_polls) {
      spins_ = later_spins;
      return;
    }
    const clock::time_point now = clock::now();
    check_time(now);
    if (sender_holder* holder = self_.holder.load(std::memory_order_relaxed)) holder->release_senders_for(what_);
    if (idle_since_ == clock::time_point{}) idle_since_ = now;
    const bool on_network = self_.awaited.load(std::memory_order_relaxed) == awaits_network;
    if (now - idle_since_ < (on_network ? network_yielding_time : yielding_time) &&
        now >= self_.sleeps_until.load(std::memory_order_relaxed)) {
      if (!self_.is_oversubscribed() && !on_network) self_.poll_host();
      yield(now);
    } else {
      self_.poll_host();
      sleep(now);
    }
  }

  /// A yield to a thread that computes loses a whole time slice, whereas a sleeper runs as soon as it is woken. So
  /// after a slow yield the rank sleeps instead of yielding, for eight times as long as that yield took.
  void yield(clock::time_point before) {
    self_.yield();
    if (!self_.is_oversubscribed()) return;
    const clock::time_point now = clock::now();
    if (now - before > 2 * yielding_time)
      self_.sleeps_until.store(now + 8 * std::min<clock::duration>(now - before, longest_sleep),
                               std::memory_order_relaxed);
  }

  void check_time(clock::time_point now) {
    const std::chrono::milliseconds limit = self_.home.config.timeout;
    if (stuck_since_ == clock::time_point{}) stuck_since_ = now;
    if (limit.count() != 0 && std::chrono::duration_cast<std::chrono::milliseconds>(now - stuck_since_) >= limit) {
      time_out();
    }
  }

  [[noreturn, gnu::cold]] void time_out() {
    const auto limit = self_.home.config.timeout.count();
    self_.fail(fault::of(fault_kind::timeout, text({"timeout after ", limit, " ms: ", what_.describe_wait()})));
    self_.throw_failure(true);
  }

  void sleep(clock::time_point now) {
    std::atomic<std::uint32_t>& doorbell = self_.own_control().doorbell;
    const std::uint32_t wish =
        self_.progress->busy() ? rank_state::awaits_anyone : self_.awaited.load(std::memory_order_relaxed);
    if (wish != wish_ || doorbell.load(std::memory_order_relaxed) != wish) {
      if (wish_ == rank_state::awake) self_.sleepers().fetch_add(1);
      doorbell.store(wish_ = wish);
      // Hundreds of sleepers on a few processors would otherwise keep those busy with waking up.
      sleep_ = shortest_sleep * (self_.is_oversubscribed() ? 1 + self_.sleepers().load() / 4 : 1);
      return;
    }
    what_.check_hope();
    if (std::chrono::duration_cast<std::chrono::milliseconds>(now - idle_since_) >= self_.home.config.deadlock_delay) {
      if (watch_ == nullptr) watch_ = new deadlock_watch{self_, what_};
      watch_->tick(now);
    }
    futex_wait(doorbell, wish, sleep_);
    sleep_ = std::min(sleep_ + sleep_ / 8, self_.home.needs_polling ? longest_polled_sleep : longest_sleep);
  }

  [[gnu::noinline]] void get_up() {
    delete std::exchange(watch_, nullptr);
    self_.own_control().doorbell.store(wish_ = rank_state::awake, std::memory_order_relaxed);
    self_.sleepers().fetch_sub(1, std::memory_order_relaxed);
  }

  rank_state& self_;
  const wait_target& what_;
  int spins_;
  unsigned polls_ = 0;
  std::uint32_t wish_ = rank_state::awake;
  std::uint32_t pulse_ = 0;
  bool saw_failure_ = false;
  clock::time_point idle_since_;
  clock::time_point stuck_since_;
  microseconds sleep_{};
  deadlock_watch* watch_ = nullptr;  // owned; only while asleep, so that a short wait's destructor need not look
};

/// Each call does what can be done without waiting, and says whether the work is finished.
template <class Poll>
concept pollable = requires(Poll& m) {
  { m() } -> std::same_as<bool>;
};

template <pollable Poll>
[[gnu::always_inline]] inline void wait(rank_state& self, const wait_target& what, Poll&& poll) {
  for (waiter w{self, what}; !poll();) w.pause();
}

}  // namespace shmwin::detail
