#pragma once

#include <utility>

#include <shmwin/dispatch/detail/execute.hpp>

namespace shmwin {

/// Puts all ranks' `in`, of any lengths, in every rank's `out`: a `resizable` container, which is resized; another
/// buffer of exactly the total length; or `blocks`. `in` may be the caller's own block of `out`.
template <backend_policy B, ragged_output Out, buffer_of<part_element_t<Out>> In>
void allgatherv(const comm<B>& c, const In& in, Out&& out, call_site site = call_site::current()) {
  detail::execute<operation::allgatherv>(c, site, detail::everyone, in, detail::to(out));
}

/// The same, returned as a `ragged`.
template <backend_policy B, buffer In>
[[nodiscard]] auto allgatherv(const comm<B>& c, const In& in, call_site site = call_site::current()) {
  return detail::execute<operation::allgatherv>(c, site, detail::everyone, in, detail::as_ragged<element_t<In>>{});
}

/// The non-blocking form.
template <backend_policy B, ragged_output Out, buffer_of<part_element_t<Out>> In>
[[nodiscard]] request<> iallgatherv(const comm<B>& c, In&& in, Out&& out, call_site site = call_site::current()) {
  return detail::launch<operation::allgatherv>(c, site, detail::everyone, std::forward<In>(in),
                                               detail::to(std::forward<Out>(out)));
}

/// The non-blocking form, whose `wait` returns the result.
template <backend_policy B, buffer In>
[[nodiscard]] auto iallgatherv(const comm<B>& c, In&& in, call_site site = call_site::current()) {
  return detail::launch<operation::allgatherv>(c, site, detail::everyone, std::forward<In>(in),
                                               detail::as_ragged<element_t<In>>{});
}

/// As `allgatherv`, but only the root gets the result. The others' `out` is ignored.
template <backend_policy B, ragged_output Out, buffer_of<part_element_t<Out>> In>
void gatherv(const comm<B>& c, const In& in, Out&& out, int root, call_site site = call_site::current()) {
  detail::execute<operation::gatherv>(c, site, root, in, detail::to(out));
}

/// The same, returned as a `ragged`, which is empty on other ranks.
template <backend_policy B, buffer In>
[[nodiscard]] auto gatherv(const comm<B>& c, const In& in, int root, call_site site = call_site::current()) {
  return detail::execute<operation::gatherv>(c, site, root, in, detail::as_ragged<element_t<In>>{});
}

/// The non-blocking form.
template <backend_policy B, ragged_output Out, buffer_of<part_element_t<Out>> In>
[[nodiscard]] request<> igatherv(const comm<B>& c, In&& in, Out&& out, int root,
                                 call_site site = call_site::current()) {
  return detail::launch<operation::gatherv>(c, site, root, std::forward<In>(in), detail::to(std::forward<Out>(out)));
}

/// The non-blocking form, whose `wait` returns the result.
template <backend_policy B, buffer In>
[[nodiscard]] auto igatherv(const comm<B>& c, In&& in, int root, call_site site = call_site::current()) {
  return detail::launch<operation::gatherv>(c, site, root, std::forward<In>(in), detail::as_ragged<element_t<In>>{});
}

}  // namespace shmwin
