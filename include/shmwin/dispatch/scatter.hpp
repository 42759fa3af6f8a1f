#pragma once

#include <utility>

#include <shmwin/dispatch/detail/execute.hpp>

namespace shmwin {

/// The root's `in` has one equal block for each rank, which gets it in `out`. The others' `in` is ignored.
/// On the root, `out` may be its own block of `in`.
template <backend_policy B, output Out, buffer_of<element_t<Out>> In>
void scatter(const comm<B>& c, const In& in, Out&& out, int root, call_site site = call_site::current()) {
  detail::execute<operation::scatter>(c, site, root, in, detail::to(out));
}

/// The same, returned as a `std::vector`. All ranks use this form or none, since it must first send the length.
template <backend_policy B, buffer In>
[[nodiscard]] auto scatter(const comm<B>& c, const In& in, int root, call_site site = call_site::current()) {
  return detail::execute<operation::scatter>(c, site, root, in, detail::as_vector<element_t<In>>{});
}

/// The non-blocking form.
template <backend_policy B, output Out, buffer_of<element_t<Out>> In>
[[nodiscard]] request<> iscatter(const comm<B>& c, In&& in, Out&& out, int root,
                                 call_site site = call_site::current()) {
  return detail::launch<operation::scatter>(c, site, root, std::forward<In>(in), detail::to(out));
}

/// The non-blocking form, whose `wait` returns the result.
template <backend_policy B, buffer In>
[[nodiscard]] auto iscatter(const comm<B>& c, In&& in, int root, call_site site = call_site::current()) {
  return detail::launch<operation::scatter>(c, site, root, std::forward<In>(in), detail::as_vector<element_t<In>>{});
}

}  // namespace shmwin
