#pragma once

#include <concepts>
#include <span>

#include <shmwin/detail/algorithm/reduction_by_transfers.hpp>
#include <shmwin/detail/collective/exact_sum.hpp>
#include <shmwin/detail/collective/launch.hpp>
#include <shmwin/detail/entry/collectives.hpp>  // NOLINT(misc-header-include-cycle): header-only, it includes this
#include <shmwin/detail/message/request_handle.hpp>

namespace shmwin::detail {

SHMWIN_DECL void barrier(const comm_view* view, call_site site) try {
  const comm_state& comm = state_of(view);
  const observed scope{comm, operation::barrier, site};
  perform_barrier(comm, comm.call_of(operation::barrier, site));
} catch (const error&) {
  rethrow_from(operation::barrier, site);
}

template <operation Kind, std::derived_from<collective_args> Args>
void execute(const comm_view* view, const Args& a) try {
  const comm_state& comm = state_of(view);
  const observed scope{comm, Kind, false, a.site, [&] { return particulars_of(a); }};
  if (!execute_if_short<Kind>(comm, a)) execute_as_task(comm, a);
} catch (const error&) {
  rethrow_from(Kind, a.site);
}

SHMWIN_DECL request_core launch_barrier(const comm_view* view, call_site site) try {
  const comm_state& comm = state_of(view);
  const auto prepare = [&](queued_call& c) { c.work = barrier_once_entered(comm); };
  return request_of(comm.owner,
                    launch_call<queued_call>(comm, operation::barrier, site, [] { return particulars{}; }, prepare));
} catch (const error&) {
  rethrow_from(operation::barrier, true, site);
}

template <class Args>
[[gnu::noinline]] std::unique_ptr<request_state> launch_in_queue(const comm_state& comm, const Args& a) {
  const auto prepare = [&](launched<Args>& c) { c.prepare(comm, a); };
  return launch_call<launched<Args>>(comm, a.kind, a.site, [&] { return particulars_of(a); }, prepare);
}

template <operation Kind, std::derived_from<collective_args> Args>
request_core launch(const comm_view* view, const Args& a) try {
  const comm_state& comm = state_of(view);
  if constexpr (!std::derived_from<Args, resizing_args>) {
    if (std::unique_ptr<request_state> pending; launch_if_short<Kind>(comm, a, pending))
      return pending ? request_of(comm.owner, std::move(pending)) : request_core{status{}};
  }
  return request_of(comm.owner, launch_in_queue(comm, a));
} catch (const error&) {
  rethrow_from(Kind, true, a.site);
}

template <bool Nonblocking>
void refuse(const comm_view* view, operation kind, call_site site) try {
  const comm_state& comm = state_of(view);
  const observed scope{comm, kind, Nonblocking, site, [] { return particulars{}; }};
  call what = comm.call_of(kind, site);
  what.nonblocking = Nonblocking;
  if constexpr (Nonblocking) {
    comm.self().check();
    refuse_without_waiting(comm, what);
  }
  refuse(comm, what);
} catch (const error&) {
  rethrow_from(kind, Nonblocking, site);
}

SHMWIN_DECL task reduce_large_elements(const comm_state& comm, const reduction& plan) {
  return reduce_by_transfers(comm, plan);
}

SHMWIN_DECL std::vector<operation_summary> summarise(const comm_view* view, const statistics& counted,
                                                     call_site site) try {
  const comm_state& comm = state_of(view);
  const int origin = comm.ranks[comm.rank].origin;
  statistics_digest digest{counted, {&origin, 1}};
  const auto reduce = [&](std::span<double> all, const combiner& op) {
    reduction_args a{operation::allreduce, everyone, site, kind_of<double>};
    a.in = a.out = {bytes_of(all).data(), all.size()};
    a.op = &op;
    execute_as_task(comm, a);
  };
  reduce(digest.sums, builtin_combiner<double, op::sum_t>);
  reduce(digest.maxima, builtin_combiner<double, op::max_t>);
  return digest.summary(comm.size());
} catch (const error&) {
  rethrow_from("summarise", site);
}

template <std::floating_point T>
T exact_sum(const comm_view* view, std::span<const T> terms, call_site site) try {
  return sum_exactly(state_of(view), terms, site);
} catch (const error&) {
  rethrow_from(operation::exact_sum, site);
}

#ifdef SHMWIN_SEPARATE_COMPILATION
#define SHMWIN_COLLECTIVE(kind, args)                                    \
  template void execute<operation::kind>(const comm_view*, const args&); \
  template request_core launch<operation::kind>(const comm_view*, const args&);
SHMWIN_COLLECTIVE(broadcast, transfer_args)
SHMWIN_COLLECTIVE(gather, transfer_args)
SHMWIN_COLLECTIVE(allgather, transfer_args)
SHMWIN_COLLECTIVE(scatter, transfer_args)
SHMWIN_COLLECTIVE(alltoall, transfer_args)
SHMWIN_COLLECTIVE(reduce, reduction_args)
SHMWIN_COLLECTIVE(allreduce, reduction_args)
SHMWIN_COLLECTIVE(inclusive_scan, reduction_args)
SHMWIN_COLLECTIVE(exclusive_scan, reduction_args)
SHMWIN_COLLECTIVE(reduce_scatter, reduction_args)
SHMWIN_COLLECTIVE(min_max_sum, reduction_args)
SHMWIN_COLLECTIVE(scatter, ragged_args)
SHMWIN_COLLECTIVE(gatherv, ragged_args)
SHMWIN_COLLECTIVE(allgatherv, ragged_args)
SHMWIN_COLLECTIVE(scatterv, ragged_args)
SHMWIN_COLLECTIVE(alltoallv, ragged_args)
SHMWIN_COLLECTIVE(broadcastv, resizing_args)
#undef SHMWIN_COLLECTIVE
template void refuse<false>(const comm_view*, operation, call_site);
template void refuse<true>(const comm_view*, operation, call_site);
template float exact_sum(const comm_view*, std::span<const float>, call_site);
template double exact_sum(const comm_view*, std::span<const double>, call_site);
template long double exact_sum(const comm_view*, std::span<const long double>, call_site);
#endif

}  // namespace shmwin::detail
