#pragma once

#include <utility>

#include <shmwin/dispatch/detail/execute.hpp>

namespace shmwin {

/// Combines all ranks' `in` element by element, in rank order, into every rank's `out`, which may be `in`.
/// Orders earlier accesses to the node's windows before later ones.
template <backend_policy B, output Out, buffer_of<element_t<Out>> In, operation_on<element_t<Out>> Op>
void allreduce(const comm<B>& c, const In& in, Out&& out, Op op, call_site site = call_site::current()) {
  detail::execute<operation::allreduce>(c, site, detail::everyone, in, detail::to(out), std::move(op));
}

/// The same, returned: a value or a `std::array` gives one, and any other range a `std::vector`.
template <backend_policy B, buffer In, operation_on<element_t<In>> Op>
[[nodiscard]] auto allreduce(const comm<B>& c, const In& in, Op op, call_site site = call_site::current()) {
  return detail::execute<operation::allreduce>(c, site, detail::everyone, in, detail::like<In>{}, std::move(op));
}

/// The non-blocking form.
template <backend_policy B, output Out, buffer_of<element_t<Out>> In, operation_on<element_t<Out>> Op>
[[nodiscard]] request<> iallreduce(const comm<B>& c, In&& in, Out&& out, Op op, call_site site = call_site::current()) {
  return detail::launch<operation::allreduce>(c, site, detail::everyone, std::forward<In>(in), detail::to(out),
                                              std::move(op));
}

/// The non-blocking form, whose `wait` returns the result.
template <backend_policy B, buffer In, operation_on<element_t<In>> Op>
[[nodiscard]] auto iallreduce(const comm<B>& c, In&& in, Op op, call_site site = call_site::current()) {
  return detail::launch<operation::allreduce>(c, site, detail::everyone, std::forward<In>(in), detail::like<In>{},
                                              std::move(op));
}

/// As `allreduce`, with the same bits, but only the root gets the result. The others' `out` is ignored.
template <backend_policy B, output Out, buffer_of<element_t<Out>> In, operation_on<element_t<Out>> Op>
void reduce(const comm<B>& c, const In& in, Out&& out, Op op, int root, call_site site = call_site::current()) {
  detail::execute<operation::reduce>(c, site, root, in, detail::to(out), std::move(op));
}

/// The same, returned. Other ranks get an empty `std::optional`, or for a range an empty `std::vector`.
template <backend_policy B, buffer In, operation_on<element_t<In>> Op>
[[nodiscard]] auto reduce(const comm<B>& c, const In& in, Op op, int root, call_site site = call_site::current()) {
  return detail::execute<operation::reduce>(c, site, root, in, detail::like<In, true>{}, std::move(op));
}

/// The non-blocking form.
template <backend_policy B, output Out, buffer_of<element_t<Out>> In, operation_on<element_t<Out>> Op>
[[nodiscard]] request<> ireduce(const comm<B>& c, In&& in, Out&& out, Op op, int root,
                                call_site site = call_site::current()) {
  return detail::launch<operation::reduce>(c, site, root, std::forward<In>(in), detail::to(out), std::move(op));
}

/// The non-blocking form, whose `wait` returns the result.
template <backend_policy B, buffer In, operation_on<element_t<In>> Op>
[[nodiscard]] auto ireduce(const comm<B>& c, In&& in, Op op, int root, call_site site = call_site::current()) {
  return detail::launch<operation::reduce>(c, site, root, std::forward<In>(in), detail::like<In, true>{},
                                           std::move(op));
}

}  // namespace shmwin
