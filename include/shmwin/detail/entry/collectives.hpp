#pragma once

#include <concepts>
#include <span>
#include <vector>

#include <shmwin/detail/base/linkage.hpp>
#include <shmwin/detail/erased/collective_args.hpp>
#include <shmwin/detail/erased/comm_view.hpp>
#include <shmwin/detail/erased/request_core.hpp>
#include <shmwin/statistics.hpp>

namespace shmwin::detail {

SHMWIN_DECL void barrier(const comm_view* view, call_site site);

/// Makes the blocking call. The core has a version for each kind, in which the checks of the others fall away.
template <operation Kind, std::derived_from<collective_args> Args>
[[gnu::flatten]] void execute(const comm_view* view, const Args& args);

// The non-blocking forms. What `args` refers to must last as long as the request, and so must `ragged_args` themselves.
SHMWIN_DECL request_core launch_barrier(const comm_view* view, call_site site);
template <operation Kind, std::derived_from<collective_args> Args>
[[gnu::flatten]] request_core launch(const comm_view* view, const Args& args);

/// For the handler of a usage_error that the front end has found in a call's arguments. The other ranks hear of it.
template <bool Nonblocking>
[[noreturn, gnu::cold]] void refuse(const comm_view* view, operation kind, call_site site);

SHMWIN_DECL std::vector<operation_summary> summarise(const comm_view* view, const statistics& counted, call_site site);

/// With separate compilation it exists for `float`, `double` and `long double`.
template <std::floating_point T>
T exact_sum(const comm_view* view, std::span<const T> terms, call_site site);

}  // namespace shmwin::detail

#ifndef SHMWIN_SEPARATE_COMPILATION
#include <shmwin/detail/entry/collectives.ipp>
#endif
