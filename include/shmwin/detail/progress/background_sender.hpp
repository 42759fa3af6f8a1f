#pragma once

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdint>
#include <cstring>
#include <mutex>

#include <shmwin/detail/base/text.hpp>
#include <shmwin/detail/os/system.hpp>
#include <shmwin/detail/os/threads.hpp>
#include <shmwin/detail/progress/progress_engine.hpp>
#include <shmwin/errors.hpp>

namespace shmwin::detail {

/// A thread that completes a rank's sends within its node while the rank is outside the library, as in `MPI_Barrier`.
///
/// Nearly all sends are with their receiver when the call that starts them returns. The exceptions need the sender: an
/// `isend` to a full inbox, a long one without cross-memory attach, and a halo round behind another. The thread runs
/// only while there are such sends, and leaves them to the rank as long as that polls.
class background_sender {
 public:
  explicit background_sender(progress_engine& progress) : progress_(progress) {}
  background_sender(const background_sender&) = delete;
  background_sender& operator=(const background_sender&) = delete;

  ~background_sender() {
    if (!is_joinable_) return;
    stop_flag_ = 1;
    futex_wake(stop_flag_);
    ::pthread_join(thread_, nullptr);
  }

  /// For a call that leaves such a send behind. Under the progress engine's lock. Throws error.
  void request() {
    idle_tick_count_ = 0;
    if (!is_running_) [[unlikely]]
      start_thread();
  }

  void reset_after_fork() { is_running_ = is_joinable_ = false; }

 private:
  using send_state = progress_hook::send_state;

  static constexpr std::chrono::microseconds min_period{50};
  static constexpr std::chrono::microseconds max_period{4000};
  static constexpr int max_idle_ticks = 250;  // so that a time step does not start a thread

  [[gnu::cold, gnu::noinline]] void start_thread() {
    if (std::exchange(is_joinable_, false)) ::pthread_join(thread_, nullptr);
    sigset_t all_signals;
    sigset_t previous;
    ::sigfillset(&all_signals);
    ::pthread_sigmask(SIG_SETMASK, &all_signals, &previous);  // the program's signals stay with its own threads
    const auto main = [](void* self) -> void* {
      static_cast<background_sender*>(self)->run();
      return nullptr;
    };
    const int code = ::pthread_create(&thread_, nullptr, main, this);
    ::pthread_sigmask(SIG_SETMASK, &previous, nullptr);
    if (code != 0)
      raise<error>({"no thread can be started for pending sends: ", std::strerror(code), "; check ulimit -u"});
    is_running_ = is_joinable_ = true;
  }

  void run() {
    ::pthread_setname_np(::pthread_self(), background_thread_name);
    for (std::chrono::microseconds period = max_period; stop_flag_ == 0;) {
      futex_wait(stop_flag_, 0, period);
      const std::unique_lock guard{progress_, std::try_to_lock};
      send_state state = guard ? send_state::idle : send_state::pending;
      if (guard) {
        for (progress_hook& hook : progress_.hooks) state = std::max(state, hook.advance_on_node_sends());
        idle_tick_count_ = state == send_state::idle ? idle_tick_count_ + 1 : 0;
        is_running_ = idle_tick_count_ < max_idle_ticks;
        if (!is_running_) return;
      }
      period = state == send_state::moved ? min_period : std::min(2 * period, max_period);
    }
  }

  progress_engine& progress_;
  pthread_t thread_{};
  bool is_running_ = false;
  bool is_joinable_ = false;
  int idle_tick_count_ = 0;
  std::atomic<std::uint32_t> stop_flag_{0};
};

}  // namespace shmwin::detail
