#pragma once

#include <exception>
#include <optional>

#include <shmwin/detail/base/fault.hpp>
#include <shmwin/detail/progress/task.hpp>
#include <shmwin/detail/sync/step.hpp>

namespace shmwin::detail {

// How the members of a node turn one member's error into the same error on all, after which they can go on.

/// An error that every rank of a call has heard of. Any other exception in the middle of a call fails the ranks.
struct agreed_fault : std::exception {
  explicit agreed_fault(const fault& f) : why(f) {}
  [[nodiscard]] const char* what() const noexcept override { return why.message.data(); }

  fault why;
};

/// Gives all members the `problem` of `member`, who they all know to have one.
[[gnu::cold]] inline task share_fault_of(channel& steps, int member, std::optional<fault>& problem) {
  shown_values faults{steps};
  const fault mine = problem.value_or(fault{});
  co_await faults.showing(mine);
  problem = faults.from<fault>(member);
}

/// If any member has a `problem`, gives that of the first to all.
inline task share_first_fault(channel& steps, std::optional<fault>& problem) {
  shown_values flags{steps};
  const bool has_fault = problem.has_value();
  co_await flags.showing(has_fault);
  int first = 0;
  while (first < steps.size() && !flags.from<bool>(first)) ++first;
  if (first < steps.size()) co_await share_fault_of(steps, first, problem);
}

/// For a `problem` that all ranks have shared.
inline void throw_if_any(std::optional<fault>& problem) {
  if (!problem) return;
  const fault why = *problem;
  problem.reset();
  throw agreed_fault{why};
}

}  // namespace shmwin::detail
