#pragma once

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <mutex>
#include <span>
#include <string_view>
#include <thread>

#include <shmwin/detail/base/arithmetic.hpp>
#include <shmwin/detail/base/callback.hpp>
#include <shmwin/detail/base/fault.hpp>
#include <shmwin/detail/copy/cross_memory.hpp>
#include <shmwin/detail/host/host.hpp>
#include <shmwin/detail/os/system.hpp>
#include <shmwin/detail/os/threads.hpp>
#include <shmwin/detail/progress/cluster_watch.hpp>
#include <shmwin/detail/progress/departure.hpp>
#include <shmwin/detail/progress/oversubscription.hpp>
#include <shmwin/detail/progress/progress_engine.hpp>
#include <shmwin/detail/progress/rank_globals.hpp>
#include <shmwin/detail/progress/wait_record.hpp>

namespace shmwin::detail {

/// What all ranks of a node watch, whatever communicators they have split off. In shared memory, and zero at first.
///
/// Failure: the first to swap `culprit` from 0 owns `report`, and publishes it by a release of `reported`.
/// Pins: a rank that touches a peer's buffer first raises its `pins` and then reads `culprit`; a rank that leaves a
/// call on failure first reads `culprit` set and then waits for all `pins` to drop. All four are sequentially
/// consistent, so either the reader sees the failure or the owner sees the pin.
struct node_control {
  alignas(flag_spacing) std::atomic<std::uint32_t> culprit;  // 1 + the local rank of the rank that failed first
  std::atomic<std::uint32_t> sleepers;
  alignas(flag_spacing) std::atomic<bool> reported;
  fault report;
};

/// One rank's part of the node control block.
struct rank_control {
  alignas(flag_spacing) std::atomic<std::uint32_t> doorbell;  // see `waiter`
  alignas(flag_spacing) std::atomic<std::uint32_t> pins;
  alignas(flag_spacing) process_key key;  // written before the ranks start
  std::uint64_t identity;                 // likewise; see `rank_globals`
  std::atomic<pid_t> sleeping_thread;     // the thread of the rank whose wait looks for a deadlock, or 0
  std::atomic<bool> finished;             // the rank has left its body, by a release after its last packet
  alignas(flag_spacing) wait_record wait;
};

class wait_target;

/// A mailbox that is holding senders back.
class sender_holder {
 public:
  /// Lets go of those that the rank's wait needs.
  virtual void release_senders_for(const wait_target& wait) = 0;

 protected:
  ~sender_holder() = default;
};

/// One rank's private state on its node: how it fails, hears of failure, and wakes others.
class alignas(flag_spacing) rank_state : public link<rank_state> {
 public:
  static constexpr std::uint32_t awake = 0;
  static constexpr std::uint32_t awaits_anyone = UINT32_MAX;
  static constexpr std::uint32_t awaits(int local_rank) { return static_cast<std::uint32_t>(local_rank) + 1; }

  rank_state(host& backend, node_control& node, rank_control* controls, int origin)
      : home(backend),
        rank(backend.only_rank ? backend.only_rank : std::make_shared<rank_globals>()),
        progress(&rank->progress),
        node_(node),
        ranks_(backend.ranks.members()),
        controls_(controls),
        local_rank_(backend.ranks[origin].local_rank),
        oversubscription_(backend.oversubscribed) {
    own_control().key = process_key::mine();
    own_control().identity = rank->identity;
    const std::scoped_lock guard{*progress};
    rank->states.push_back(*this);
  }

  ~rank_state() {
    const std::scoped_lock guard{*progress};
    unlink();
  }

  [[nodiscard]] int local_size() const { return static_cast<int>(ranks_.size()); }
  [[nodiscard]] rank_control& control_of(int other) const { return controls_[other]; }
  [[nodiscard]] int rank_at(int other) const { return ranks_[index(other)]; }
  [[nodiscard]] int local_rank() const { return local_rank_; }
  [[nodiscard]] rank_control& own_control() const { return controls_[local_rank_]; }
  [[nodiscard]] bool has_finished(int other) const { return controls_[other].finished.load(std::memory_order_acquire); }
  /// Whether all ranks of this process have left their bodies.
  [[nodiscard]] bool has_process_finished() const {
    for (int other = 0; other < local_size(); ++other) {
      if (is_in_process(other) && !has_finished(other)) return false;
    }
    return true;
  }

  /// Whether no other thread can make a call for this rank: the process's other threads are ranks in long waits, or are
  /// blocked for good.
  [[nodiscard, gnu::cold]] bool is_single_threaded() const {
    small_vector<pid_t> excluded{1, get_thread_id()};
    for (int other = 0; other < local_size(); ++other) {
      if (is_in_process(other)) excluded.push_back(controls_[other].sleeping_thread);
    }
    std::ranges::sort(excluded);
    return are_other_threads_blocked(excluded, home.initial_threads);
  }

  [[nodiscard]] bool is_in_process(int other) const {
    return home.ranks[rank_at(other)].process == home.ranks.process();
  }
  [[nodiscard]] const process_key& key_of(int other) const { return controls_[other].key; }
  [[nodiscard]] std::atomic<std::uint32_t>& sleepers() const { return node_.sleepers; }

  /// Ends the sleep of the rank at `other`, if it waits for this one or is `needed` anyway.
  void wake(int other, bool needed = false) const {
    std::atomic<std::uint32_t>& doorbell = controls_[other].doorbell;
    const std::uint32_t wish = doorbell.load(std::memory_order_relaxed);
    if ((needed || wish == awaits_anyone || wish == awaits(local_rank_)) && doorbell.exchange(awake) != awake)
      futex_wake(doorbell);
  }

  /// Tells this rank's waiters that its work is moving, so that they neither sleep nor time out.
  void note_progress() { pulse.store(pulse.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed); }

  /// Whether other threads want this rank's processor. If so it does not spin.
  [[nodiscard]] bool is_oversubscribed() const { return quick_spins() == 0; }

  /// How often to spin before looking at anything else: longer than a cache line's way there and back.
  [[nodiscard]] int quick_spins() const { return oversubscription_.quick_spins(); }

  void yield() { oversubscription_.yield(); }

  /// For a rank that has nothing to do: keeps MPI progressing, and has its mailboxes look for packets that they do not
  /// expect. Between nodes the threads of a process do that in turns, or they would keep the leader out of MPI.
  void poll_host() {
    if (home.net != nullptr && home.ranks.has_threads()) {
      const auto now = std::chrono::steady_clock::now();
      if (now < next_host_poll_.load(std::memory_order_relaxed)) return;
      next_host_poll_.store(now + local_size() * std::chrono::microseconds{50}, std::memory_order_relaxed);
    }
    progress->ask_for_packets();
    if (home.net == nullptr) home.poll();
  }

  /// For the start of a call that involves other nodes. The slowest rank of a job never waits, and must still receive
  /// the packets that the waiting ranks send it, or they would pile up in MPI.
  void count_network_call() {
    const unsigned count = network_calls_.load(std::memory_order_relaxed) + 1;
    network_calls_.store(count, std::memory_order_relaxed);
    if (count % 64 != 0) return;
    poll_host();
    progress->advance();
  }

  /// For a poll by the program that found nothing, and is likely to be repeated in a loop.
  void pass_time() {
    check();
    const unsigned polls = idle_polls_.load(std::memory_order_relaxed) + 1;
    idle_polls_.store(polls, std::memory_order_relaxed);
    if (polls % 64 == 0) poll_host();
    if (is_oversubscribed()) yield();
  }

  [[nodiscard]] bool failed() const { return node_.culprit.load() != 0; }
  [[nodiscard]] bool failed_first() const { return node_.culprit.load() == awaits(local_rank_); }

  [[nodiscard]] bool is_working() const { return !closed.load(std::memory_order_relaxed) && !failed(); }

  void require_open() const {
    if (closed.load(std::memory_order_relaxed)) [[unlikely]]
      throw_closed();
  }

  /// For the start of a call.
  void check() {
    require_between_calls();
    require_open();
    if (failed()) [[unlikely]]
      throw_failure(false);
  }

  /// Fails the ranks, unless they have failed. Once it returns, no peer touches this rank's buffers.
  [[gnu::cold]] void fail(const fault& why, int culprit) noexcept {
    if (closed) return;
    blame(culprit);
    explain(why);
    await_pins();
  }
  void fail(const fault& why) noexcept { fail(why, local_rank_); }

  /// Fails the ranks because this one waits for a rank that has left the communicator. `other` is its local rank, or
  /// negative on another node. `words` say how it left, unless an exception was the cause.
  [[gnu::cold]] void fail_without(departure::cause why, int other, std::string_view wait, std::string_view words) {
    if (why != departure::cause::unwound) return fail(fault::of(fault_kind::mismatch, text({wait, ", but ", words})));
    if (other < 0) return fail(fault::of(fault_kind::mismatch, text({wait, ", but ", words, " by an exception"})));
    fail(fault::of(fault_kind::other, text({"an exception destroyed its communicator, and ", wait})), other);
  }

  /// Fails the ranks from a destructor, which cannot see the exception. A later `fail` may supply the message.
  [[gnu::cold]] void fail_unwinding() noexcept {
    blame(local_rank_);
    await_pins();
  }

  /// Throws what this rank should hear of the failure.
  [[noreturn, gnu::cold, gnu::noinline]] void throw_failure(bool waiting) {
    await_pins();
    if (!in_run) abort_other_nodes();
    const fault why = reason();
    const bool shared = why.kind == fault_kind::mismatch || (why.kind == fault_kind::timeout && waiting);
    if (shared || (failed_first() && why.kind < fault_kind::peer)) why.rethrow();
    raise<peer_error>({"rank ", culprit_rank(), " failed: ", why.message.data()});
  }

  /// Other nodes cannot be told of a failure, so if there are any, this prints it and ends the job.
  [[gnu::cold]] void abort_other_nodes() noexcept {
    if (home.net != nullptr && !closed) abort_job("");
  }

  /// Prints the failure, followed by `more`.
  [[gnu::cold]] void abort_job(const char* more) noexcept {
    const fault why = reason();
    std::fprintf(stderr, "shmwin: rank %d failed: %s%s\n", culprit_rank(), why.message.data(), more);
    home.abort();
  }

  /// How long to wait for ranks that may be stuck outside the library.
  [[nodiscard]] std::chrono::milliseconds grace() const {
    return std::max<std::chrono::milliseconds>(time_to_follow, home.config.timeout);
  }

  host& home;
  const std::shared_ptr<rank_globals> rank;
  progress_engine* const progress;
  bool in_run = false;              ///< `run` will catch this rank's exception, and deal with other nodes then.
  std::atomic<bool> closed{false};  ///< No more calls may be made.
  std::atomic<std::uint32_t> awaited{awaits_anyone};  ///< Whom the latest poll that failed was looking for.
  std::atomic<std::uint32_t> pulse{0};
  std::atomic<bool> is_leaving{false};  ///< `run` is ending it, and may call MPI unless it has seen `closed`.
  std::atomic<sender_holder*> holder{nullptr};
  std::unique_ptr<cluster_watch> other_nodes;   ///< Null if there is one node.
  std::atomic<std::uint64_t> printed_cycle{0};  ///< A hash of the last possible deadlock that it printed.
  std::atomic<std::chrono::steady_clock::time_point>
      sleeps_until{};  ///< Until then its waits sleep at once, and do not yield.

 private:
  [[noreturn, gnu::cold, gnu::noinline]] static void throw_closed() {
    raise<usage_error>({"the communicator is used after its run has ended or MPI was finalised"});
  }

  [[nodiscard]] int culprit_rank() const { return ranks_[node_.culprit.load() - 1]; }

  void blame(int culprit) {
    std::uint32_t nobody = 0;
    if (!node_.culprit.compare_exchange_strong(nobody, awaits(culprit))) return;
    owes_report_.store(true);
    for (rank_control& s : std::span{controls_, ranks_.size()}) {
      if (s.doorbell.exchange(awake) != awake) futex_wake(s.doorbell);
    }
  }

  void explain(const fault& why) {
    if (!owes_report_.exchange(false)) return;
    node_.report = why;
    node_.reported.store(true, std::memory_order_release);
  }

  /// A rank that is still unwinding gets a moment to say why.
  [[gnu::cold]] fault reason() {
    const fault unknown = fault::of(fault_kind::other, "an exception destroyed a request that could not be completed");
    explain(unknown);
    for (int tries = 400; tries > 0; --tries) {
      if (node_.reported.load(std::memory_order_acquire)) return node_.report;
      std::this_thread::sleep_for(std::chrono::milliseconds{1});
    }
    return unknown;
  }

  void await_pins() const {
    for (const rank_control& s : std::span{controls_, ranks_.size()}) {
      while (&s != &own_control() && s.pins.load() != 0) ::sched_yield();
    }
  }

  node_control& node_;
  std::span<const int> ranks_;
  rank_control* controls_;
  int local_rank_;
  oversubscription oversubscription_;
  std::atomic<bool> owes_report_{false};
  std::atomic<unsigned> idle_polls_{0};
  std::atomic<unsigned> network_calls_{0};
  std::atomic<std::chrono::steady_clock::time_point> next_host_poll_{};
};

/// While one lives, no peer leaves the call whose buffers this rank is touching. It must not live across a wait.
class pin {
 public:
  explicit pin(rank_state& self) : pins_(self.own_control().pins) {
    pins_.fetch_add(1);
    if (self.failed()) {
      pins_.fetch_sub(1);
      self.throw_failure(true);
    }
  }
  pin(const pin&) = delete;
  pin& operator=(const pin&) = delete;
  ~pin() { pins_.fetch_sub(1); }

 private:
  std::atomic<std::uint32_t>& pins_;
};

}  // namespace shmwin::detail
