#pragma once

#include <concepts>
#include <type_traits>

#include <shmwin/detail/algorithm/select_reduction.hpp>
#include <shmwin/detail/collective/perform.hpp>
#include <shmwin/detail/collective/plans.hpp>
#include <shmwin/detail/collective/ragged_transfer.hpp>
#include <shmwin/detail/collective/resizing_broadcast.hpp>
#include <shmwin/detail/collective/speculative_transfer.hpp>

namespace shmwin::detail {

// Blocking collectives. A call's arguments are checked and become a plan. A short plan within one node is one step,
// which runs on the stack; any other is a task.

inline particulars particulars_of(const collective_args& a) {
  return {has_root(a.kind) ? a.root : no_rank, any_tag, a.in_bytes().size()};
}

inline particulars particulars_of(const reduction_args& a) {
  particulars p = particulars_of(static_cast<const collective_args&>(a));
  if (a.kind == operation::min_max_sum) p.bytes = a.terms->size();
  return p;
}

inline particulars particulars_of(const ragged_args& a) {
  particulars p = particulars_of(static_cast<const collective_args&>(a));
  if (!a.in_blocks.empty()) p.bytes = 0;
  for (const byte_span block : a.in_blocks) p.bytes += block.size();
  for (const raw_parcel& parcel : a.parcels) p.bytes += parcel.bytes.size();
  return p;
}

inline ragged_parts plan_of(const comm_state& comm, call& c, const ragged_args& a) { return {comm, c, a}; }

inline resizing_broadcast plan_of(const comm_state& comm, call& c, const resizing_args& a) { return {comm, c, a}; }

template <class Plan>
using short_step =
    std::conditional_t<std::same_as<Plan, ragged_parts>, speculative_transfer,
                       std::conditional_t<std::same_as<Plan, reduction>, short_reduction, short_transfer>>;

template <class Plan>
short_step<Plan> short_step_of(const comm_state& comm, const call& /*c*/, const Plan& plan) {
  return {comm, plan};
}

inline speculative_transfer short_step_of(const comm_state& comm, const call& c, ragged_parts& plan) {
  return {comm, plan, c};
}

[[gnu::noinline]] void wait_for_task(const comm_state& comm, auto&& plan) { comm.wait(start(comm, plan)); }

template <class Plan>
bool is_short(const comm_state& comm, const Plan& plan) {
  return short_step<Plan>::suits(comm, plan);
}

/// For a plan that `is_short`.
template <class Plan>
void take_steps(const comm_state& comm, const call& c, Plan& plan) {
  take_step(comm.steps, short_step_of(comm, c, plan));
  if constexpr (std::same_as<Plan, ragged_parts>) {
    if (!plan.done) wait_for_task(comm, plan);
  }
}

inline bool is_short(const comm_state& /*comm*/, const resizing_broadcast& /*plan*/) { return true; }

inline void take_steps(const comm_state& comm, const call& c, resizing_broadcast& plan) {
  const transfer first = plan.first(comm);
  take_steps(comm, c, first);
  const transfer second = plan.second(comm);
  if (second.in.bytes != 0) is_short(comm, second) ? take_steps(comm, c, second) : wait_for_task(comm, second);
}

/// Makes any call.
template <class Args>
[[gnu::noinline]] void execute_as_task(const comm_state& comm, const Args& a) {
  call what = comm.call_of(a.kind, a.site);
  auto plan = [&] {
    try {
      return plan_of(comm, what, a);
    } catch (const usage_error&) {
      refuse(comm, what);
    }
  }();
  perform(comm, what, [&] { wait_for_task(comm, plan); });
}

/// Makes the call if its arguments are good and its plan is short, and otherwise does nothing. The plan and the
/// signature are passed to nothing that is out of line, and so stay in registers: storing them takes as long as the
/// step.
template <operation Kind, class Args>
bool execute_if_short(const comm_state& comm, const Args& a) {
  if (comm.spans_nodes()) return false;
  bool has_begun = false;
  try {
    call what = comm.call_of(Kind, a.site);
    auto plan = plan_of(comm, what, a);
    if (!is_short(comm, plan)) return false;
    has_begun = true;
    perform_within_node(comm, what, [&] { take_steps(comm, what, plan); });
  } catch (const usage_error&) {
    if (has_begun) throw;
  }
  return has_begun;
}

}  // namespace shmwin::detail
