#pragma once

#include <utility>

#include <shmwin/dispatch/detail/execute.hpp>

namespace shmwin {

/// Combines the `in` of ranks 0 to the caller, element by element and from left to right, into `out`, which may be
/// `in`.
template <backend_policy B, output Out, buffer_of<element_t<Out>> In, operation_on<element_t<Out>> Op>
void inclusive_scan(const comm<B>& c, const In& in, Out&& out, Op op, call_site site = call_site::current()) {
  detail::execute<operation::inclusive_scan>(c, site, detail::everyone, in, detail::to(out), std::move(op));
}

/// The same, returned: a value or a `std::array` gives one, and any other range a `std::vector`.
template <backend_policy B, buffer In, operation_on<element_t<In>> Op>
[[nodiscard]] auto inclusive_scan(const comm<B>& c, const In& in, Op op, call_site site = call_site::current()) {
  return detail::execute<operation::inclusive_scan>(c, site, detail::everyone, in, detail::like<In>{}, std::move(op));
}

/// The non-blocking form.
template <backend_policy B, output Out, buffer_of<element_t<Out>> In, operation_on<element_t<Out>> Op>
[[nodiscard]] request<> iinclusive_scan(const comm<B>& c, In&& in, Out&& out, Op op,
                                        call_site site = call_site::current()) {
  return detail::launch<operation::inclusive_scan>(c, site, detail::everyone, std::forward<In>(in), detail::to(out),
                                                   std::move(op));
}

/// The non-blocking form, whose `wait` returns the result.
template <backend_policy B, buffer In, operation_on<element_t<In>> Op>
[[nodiscard]] auto iinclusive_scan(const comm<B>& c, In&& in, Op op, call_site site = call_site::current()) {
  return detail::launch<operation::inclusive_scan>(c, site, detail::everyone, std::forward<In>(in), detail::like<In>{},
                                                   std::move(op));
}

/// Combines `initial`, which is the same on all ranks, with the `in` of the ranks before the caller.
template <backend_policy B, output Out, buffer_of<element_t<Out>> In, operation_on<element_t<Out>> Op,
          detail::castable_to<element_t<Out>> Initial = element_t<Out>>
void exclusive_scan(const comm<B>& c, const In& in, Out&& out, Op op, const Initial& initial,
                    call_site site = call_site::current()) {
  detail::execute<operation::exclusive_scan>(c, site, detail::everyone, in, detail::to(out), std::move(op), initial);
}

/// The same, returned.
template <backend_policy B, buffer In, operation_on<element_t<In>> Op,
          detail::castable_to<element_t<In>> Initial = element_t<In>>
[[nodiscard]] auto exclusive_scan(const comm<B>& c, const In& in, Op op, const Initial& initial,
                                  call_site site = call_site::current()) {
  return detail::execute<operation::exclusive_scan>(c, site, detail::everyone, in, detail::like<In>{}, std::move(op),
                                                    initial);
}

/// The non-blocking form.
template <backend_policy B, output Out, buffer_of<element_t<Out>> In, operation_on<element_t<Out>> Op,
          detail::castable_to<element_t<Out>> Initial = element_t<Out>>
[[nodiscard]] request<> iexclusive_scan(const comm<B>& c, In&& in, Out&& out, Op op, const Initial& initial,
                                        call_site site = call_site::current()) {
  return detail::launch<operation::exclusive_scan>(c, site, detail::everyone, std::forward<In>(in), detail::to(out),
                                                   std::move(op), initial);
}

/// The non-blocking form, whose `wait` returns the result.
template <backend_policy B, buffer In, operation_on<element_t<In>> Op,
          detail::castable_to<element_t<In>> Initial = element_t<In>>
[[nodiscard]] auto iexclusive_scan(const comm<B>& c, In&& in, Op op, const Initial& initial,
                                   call_site site = call_site::current()) {
  return detail::launch<operation::exclusive_scan>(c, site, detail::everyone, std::forward<In>(in), detail::like<In>{},
                                                   std::move(op), initial);
}

}  // namespace shmwin
