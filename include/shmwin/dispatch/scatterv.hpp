#pragma once

#include <concepts>
#include <utility>

#include <shmwin/dispatch/detail/execute.hpp>

namespace shmwin {

namespace detail {

template <class In, class T>
concept scatterv_input = buffer_of<In, T> || (is_blocks<In> && std::same_as<part_element_t<In>, T>);

}  // namespace detail

/// Each rank gets as many elements of the root's `in` as its `out` has. `in` is a buffer of exactly the total length,
/// or `blocks`, whose counts must agree. With `blocks`, an `out` that is an empty `resizable` container is resized to
/// its count. The other ranks' `in` is ignored.
template <backend_policy B, output Out, detail::scatterv_input<element_t<Out>> In>
void scatterv(const comm<B>& c, const In& in, Out&& out, int root, call_site site = call_site::current()) {
  detail::execute<operation::scatterv>(c, site, root, in, detail::to(out));
}

/// The root's `blocks`, each returned to its rank as a `std::vector`.
template <backend_policy B, detail::is_blocks In>
[[nodiscard]] auto scatterv(const comm<B>& c, const In& in, int root, call_site site = call_site::current()) {
  return detail::execute<operation::scatterv>(c, site, root, in, detail::as_vector<part_element_t<In>>{});
}

/// The non-blocking form.
template <backend_policy B, output Out, detail::scatterv_input<element_t<Out>> In>
[[nodiscard]] request<> iscatterv(const comm<B>& c, In&& in, Out&& out, int root,
                                  call_site site = call_site::current()) {
  return detail::launch<operation::scatterv>(c, site, root, std::forward<In>(in), detail::to(out));
}

/// The non-blocking form, whose `wait` returns the result.
template <backend_policy B, detail::is_blocks In>
[[nodiscard]] auto iscatterv(const comm<B>& c, In&& in, int root, call_site site = call_site::current()) {
  return detail::launch<operation::scatterv>(c, site, root, std::forward<In>(in),
                                             detail::as_vector<part_element_t<In>>{});
}

}  // namespace shmwin
