#pragma once

#include <exception>
#include <memory>
#include <vector>

#include <shmwin/detail/base/function_ref.hpp>
#include <shmwin/detail/collective/finalize.hpp>
#include <shmwin/detail/os/thread_starter.hpp>

namespace shmwin::detail {

/// Runs the bodies of a process's ranks, and ends them.
class launcher {
 public:
  launcher(const std::vector<comm_ptr>& ranks, function_ref<void(const comm_ptr&)> body, call_site site)
      : ranks_(ranks), body_(body), outcomes_(ranks.size()), site_(site) {
    for (int i = 0; i < size(); ++i) {
      outcomes_[index(i)].owner = this;
      outcomes_[index(i)].end = &state_of(ranks[index(i)].get()).owner;
      self(i).in_run = true;
    }
  }

  [[gnu::cold]] void run() {
    self(0).home.set_running(true);
    const int started = start_threads();
    outcomes_.front().error ? end_with_error(0) : run_rank(0);
    for (int i = 1; i < started; ++i) ::pthread_join(outcomes_[index(i)].thread, nullptr);
    self(0).home.set_running(false);
    int first = 0;
    for (int i = 0; i < size(); ++i) {
      if (weight_of_error(i) > weight_of_error(first)) first = i;
      self(i).closed = true;
    }
    outcomes_.front().end->shared->flush_observers();
    if (outcomes_[index(first)].error) std::rethrow_exception(outcomes_[index(first)].error);
  }

 private:
  struct outcome {
    launcher* owner = nullptr;
    endpoint* end = nullptr;
    std::exception_ptr error;
    bool is_hearsay = false;  // the error only tells of another rank's
    pthread_t thread{};
  };

  [[nodiscard]] int size() const { return static_cast<int>(ranks_.size()); }
  rank_state& self(int thread) { return outcomes_[index(thread)].end->self(); }

  int weight_of_error(int thread) {
    const outcome& o = outcomes_[index(thread)];
    return !o.error ? 0 : 1 + (o.is_hearsay ? 0 : 2) + (self(thread).failed_first() ? 1 : 0);
  }

  /// Returns how many ranks have a thread.
  int start_threads() noexcept {
    const auto main = [](void* erased) -> void* {
      auto* const o = static_cast<outcome*>(erased);
      return o->owner->run_rank(static_cast<int>(o - o->owner->outcomes_.data())), nullptr;
    };
    int started = 1;
    try {
      for (thread_starter starter{size()}; started < size(); ++started)
        outcomes_[index(started)].thread = starter.start(main, &outcomes_[index(started)]);
    } catch (...) {
      keep_error(0);
      for (int i = started; i < size(); ++i) self(i).own_control().finished = true;
    }
    return started;
  }

  void run_rank(int thread) noexcept {
    const callback_scope outside{{}};  // `run` may itself be called from a fill
    try {
      body_(ranks_[index(thread)]);
    } catch (...) {
      keep_error(thread);
      return end_with_error(thread);
    }
    if (!leaves_in_order(thread)) end_with_error(thread);
  }

  /// If the program has finalised MPI, the ranks have ended already.
  bool leaves_in_order(int thread) noexcept {
    rank_state& own = self(thread);
    own.is_leaving = true;
    try {
      if (!own.closed) finalize_rank(outcomes_[index(thread)].end->world, site_);
    } catch (...) {
      if (!own.closed) keep_error(thread);
    }
    own.is_leaving = false;
    return !outcomes_[index(thread)].error;
  }

  /// For a handler.
  void keep_error(int thread) noexcept {
    outcome& o = outcomes_[index(thread)];
    const fault why = fault::current();
    o.error = std::current_exception();
    o.is_hearsay = why.kind == fault_kind::peer;
    self(thread).fail(why);
  }

  void end_with_error(int thread) noexcept {
    rank_state& own = self(thread);
    outcomes_[index(thread)].end->shared->flush_observers();
    own.is_leaving = true;
    own.abort_other_nodes();
    if (!own.closed) await_followers(own);
    own.is_leaving = false;
  }

  const std::vector<comm_ptr>& ranks_;
  function_ref<void(const comm_ptr&)> body_;
  std::vector<outcome> outcomes_;
  call_site site_;
};

}  // namespace shmwin::detail
