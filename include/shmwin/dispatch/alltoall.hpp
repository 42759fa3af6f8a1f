#pragma once

#include <utility>

#include <shmwin/dispatch/detail/execute.hpp>

namespace shmwin {

/// `in` and `out` have one equal block for each rank: block j of rank i's `in` becomes block i of rank j's `out`.
/// Orders earlier accesses to the node's windows before later ones.
template <backend_policy B, output Out, buffer_of<element_t<Out>> In>
void alltoall(const comm<B>& c, const In& in, Out&& out, call_site site = call_site::current()) {
  detail::execute<operation::alltoall>(c, site, detail::everyone, in, detail::to(out));
}

/// The same, returned as a `std::vector`.
template <backend_policy B, buffer In>
[[nodiscard]] auto alltoall(const comm<B>& c, const In& in, call_site site = call_site::current()) {
  return detail::execute<operation::alltoall>(c, site, detail::everyone, in, detail::as_vector<element_t<In>>{});
}

/// The non-blocking form.
template <backend_policy B, output Out, buffer_of<element_t<Out>> In>
[[nodiscard]] request<> ialltoall(const comm<B>& c, In&& in, Out&& out, call_site site = call_site::current()) {
  return detail::launch<operation::alltoall>(c, site, detail::everyone, std::forward<In>(in), detail::to(out));
}

/// The non-blocking form, whose `wait` returns the result.
template <backend_policy B, buffer In>
[[nodiscard]] auto ialltoall(const comm<B>& c, In&& in, call_site site = call_site::current()) {
  return detail::launch<operation::alltoall>(c, site, detail::everyone, std::forward<In>(in),
                                             detail::as_vector<element_t<In>>{});
}

}  // namespace shmwin
