#pragma once

#include <utility>

#include <shmwin/dispatch/detail/execute.hpp>

namespace shmwin {

/// Sends each rank its part of `in`: `blocks`, or a range of `parcel`s that names only the ranks that get something.
/// `out` gets them by source rank, and is a `resizable` container, which is resized; another buffer of exactly the
/// total length; or `blocks`.
template <backend_policy B, ragged_output Out, ragged_input_of<part_element_t<Out>> In>
void alltoallv(const comm<B>& c, const In& in, Out&& out, call_site site = call_site::current()) {
  detail::execute<operation::alltoallv>(c, site, detail::everyone, in, detail::to(out));
}

/// The same, returned as a `ragged`.
template <backend_policy B, ragged_input In>
[[nodiscard]] auto alltoallv(const comm<B>& c, const In& in, call_site site = call_site::current()) {
  return detail::execute<operation::alltoallv>(c, site, detail::everyone, in, detail::as_ragged<part_element_t<In>>{});
}

/// The non-blocking form.
template <backend_policy B, ragged_output Out, ragged_input_of<part_element_t<Out>> In>
[[nodiscard]] request<> ialltoallv(const comm<B>& c, In&& in, Out&& out, call_site site = call_site::current()) {
  return detail::launch<operation::alltoallv>(c, site, detail::everyone, std::forward<In>(in),
                                              detail::to(std::forward<Out>(out)));
}

/// The non-blocking form, whose `wait` returns the result.
template <backend_policy B, ragged_input In>
[[nodiscard]] auto ialltoallv(const comm<B>& c, In&& in, call_site site = call_site::current()) {
  return detail::launch<operation::alltoallv>(c, site, detail::everyone, std::forward<In>(in),
                                              detail::as_ragged<part_element_t<In>>{});
}

}  // namespace shmwin
