#pragma once

#include <utility>

#include <shmwin/dispatch/detail/execute.hpp>

namespace shmwin {

/// Puts all ranks' `in`, which have one length, in rank order in every rank's `out`. `in` may be the caller's own block
/// of `out`. Orders earlier accesses to the node's windows before later ones.
template <backend_policy B, output Out, buffer_of<element_t<Out>> In>
void allgather(const comm<B>& c, const In& in, Out&& out, call_site site = call_site::current()) {
  detail::execute<operation::allgather>(c, site, detail::everyone, in, detail::to(out));
}

/// The same, returned as a `std::vector`.
template <backend_policy B, buffer In>
[[nodiscard]] auto allgather(const comm<B>& c, const In& in, call_site site = call_site::current()) {
  return detail::execute<operation::allgather>(c, site, detail::everyone, in, detail::as_vector<element_t<In>>{});
}

/// The non-blocking form.
template <backend_policy B, output Out, buffer_of<element_t<Out>> In>
[[nodiscard]] request<> iallgather(const comm<B>& c, In&& in, Out&& out, call_site site = call_site::current()) {
  return detail::launch<operation::allgather>(c, site, detail::everyone, std::forward<In>(in), detail::to(out));
}

/// The non-blocking form, whose `wait` returns the result.
template <backend_policy B, buffer In>
[[nodiscard]] auto iallgather(const comm<B>& c, In&& in, call_site site = call_site::current()) {
  return detail::launch<operation::allgather>(c, site, detail::everyone, std::forward<In>(in),
                                              detail::as_vector<element_t<In>>{});
}

/// As `allgather`, but only the root gets the result. The others' `out` is ignored.
template <backend_policy B, output Out, buffer_of<element_t<Out>> In>
void gather(const comm<B>& c, const In& in, Out&& out, int root, call_site site = call_site::current()) {
  detail::execute<operation::gather>(c, site, root, in, detail::to(out));
}

/// The same, returned as a `std::vector`, which is empty on other ranks.
template <backend_policy B, buffer In>
[[nodiscard]] auto gather(const comm<B>& c, const In& in, int root, call_site site = call_site::current()) {
  return detail::execute<operation::gather>(c, site, root, in, detail::as_vector<element_t<In>>{});
}

/// The non-blocking form.
template <backend_policy B, output Out, buffer_of<element_t<Out>> In>
[[nodiscard]] request<> igather(const comm<B>& c, In&& in, Out&& out, int root, call_site site = call_site::current()) {
  return detail::launch<operation::gather>(c, site, root, std::forward<In>(in), detail::to(out));
}

/// The non-blocking form, whose `wait` returns the result.
template <backend_policy B, buffer In>
[[nodiscard]] auto igather(const comm<B>& c, In&& in, int root, call_site site = call_site::current()) {
  return detail::launch<operation::gather>(c, site, root, std::forward<In>(in), detail::as_vector<element_t<In>>{});
}

}  // namespace shmwin
