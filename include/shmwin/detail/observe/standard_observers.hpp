#pragma once

#include <atomic>
#include <cstdio>
#include <optional>
#include <string>

#include <shmwin/detail/base/small_vector.hpp>
#include <shmwin/detail/host/host.hpp>
#include <shmwin/detail/observe/statistics_digest.hpp>
#include <shmwin/detail/os/settings.hpp>
#include <shmwin/statistics.hpp>
#include <shmwin/tracer.hpp>

namespace shmwin::detail {

[[gnu::visibility("default")]] inline std::atomic<bool> traced_before{false};  // by any library of the process

/// The observers that SHMWIN_STATS and SHMWIN_TRACE switch on.
class standard_observers final : public observer, public finalize_hook {
 public:
  /// Throws usage_error if the trace cannot be written. A process's later runs add to its first one's trace.
  [[gnu::cold]] explicit standard_observers(const settings& config) {
    if (config.statistics) statistics_.emplace();
    if (config.trace) tracer_.emplace(std::string{variable{"SHMWIN_TRACE"}.value()}, traced_before.exchange(true));
  }

  void begin(const event& e) override {
    if (tracer_) tracer_->begin(e);
    if (statistics_) statistics_->begin(e);
  }

  void end(const event& e) override {
    if (statistics_) statistics_->end(e);
    if (tracer_) tracer_->end(e);
  }

  void flush() {
    if (tracer_) tracer_->flush();
  }

  [[gnu::cold]] void conclude(const merger& processes, bool prints) override {
    if (!statistics_) return;
    statistics_digest digest{*statistics_, own_ranks};
    processes.merge(digest.sums, digest.maxima);
    if (prints)
      std::fprintf(stderr, "shmwin: statistics of %d ranks\n%s", rank_count,
                   to_string(digest.summary(rank_count)).c_str());
  }

  small_vector<int> own_ranks;
  int rank_count = 0;

 private:
  std::optional<statistics> statistics_;
  std::optional<tracer> tracer_;
};

/// Collective over the host's processes. Throws usage_error on all if one cannot write the trace.
[[gnu::cold]] inline std::shared_ptr<standard_observers> start_standard_observers(host& home,
                                                                                  const small_vector<int>& own_ranks) {
  std::shared_ptr<standard_observers> observers;
  std::exception_ptr problem;
  try {
    observers = std::make_shared<standard_observers>(home.config);
  } catch (const usage_error&) {
    problem = std::current_exception();
  }
  if (!home.everywhere(!problem)) {
    if (problem) std::rethrow_exception(problem);
    raise<usage_error>({"another process cannot write the file that SHMWIN_TRACE names"});
  }
  observers->own_ranks = own_ranks;
  observers->rank_count = home.ranks.size();
  home.on_finalize = observers;
  return observers;
}

}  // namespace shmwin::detail
