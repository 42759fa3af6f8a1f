#pragma once

#include <utility>

#include <shmwin/dispatch/detail/execute.hpp>

namespace shmwin {

/// Reduces as `allreduce` does, and gives each rank its one of as many equal blocks as there are ranks.
/// `out` may be the caller's own block of `in`; or `in` itself, whose first block then gets the result.
template <backend_policy B, output Out, buffer_of<element_t<Out>> In, operation_on<element_t<Out>> Op>
void reduce_scatter(const comm<B>& c, const In& in, Out&& out, Op op, call_site site = call_site::current()) {
  detail::execute<operation::reduce_scatter>(c, site, detail::everyone, in, detail::to(out), std::move(op));
}

/// The same, returned as a `std::vector`.
template <backend_policy B, buffer In, operation_on<element_t<In>> Op>
[[nodiscard]] auto reduce_scatter(const comm<B>& c, const In& in, Op op, call_site site = call_site::current()) {
  return detail::execute<operation::reduce_scatter>(c, site, detail::everyone, in, detail::as_vector<element_t<In>>{},
                                                    std::move(op));
}

/// The non-blocking form.
template <backend_policy B, output Out, buffer_of<element_t<Out>> In, operation_on<element_t<Out>> Op>
[[nodiscard]] request<> ireduce_scatter(const comm<B>& c, In&& in, Out&& out, Op op,
                                        call_site site = call_site::current()) {
  return detail::launch<operation::reduce_scatter>(c, site, detail::everyone, std::forward<In>(in), detail::to(out),
                                                   std::move(op));
}

/// The non-blocking form, whose `wait` returns the result.
template <backend_policy B, buffer In, operation_on<element_t<In>> Op>
[[nodiscard]] auto ireduce_scatter(const comm<B>& c, In&& in, Op op, call_site site = call_site::current()) {
  return detail::launch<operation::reduce_scatter>(c, site, detail::everyone, std::forward<In>(in),
                                                   detail::as_vector<element_t<In>>{}, std::move(op));
}

}  // namespace shmwin
