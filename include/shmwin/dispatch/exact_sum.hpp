#pragma once

#include <concepts>
#include <span>

#include <shmwin/comm.hpp>
#include <shmwin/detail/entry/collectives.hpp>

namespace shmwin {

/// The sum of all ranks' terms, correctly rounded: the same bits however they are spread over the ranks.
/// Nothing overflows on the way. Infinities and NaNs give what IEEE 754 addition gives.
template <backend_policy B, buffer In>
  requires std::floating_point<element_t<In>>
[[nodiscard]] element_t<In> exact_sum(const comm<B>& c, const In& terms, call_site site = call_site::current()) {
  std::span<const element_t<In>> all;
  try {
    all = detail::span_of(terms);
  } catch (const usage_error&) {
    detail::refuse<false>(detail::access::view_of(c), operation::exact_sum, site);
  }
  return detail::exact_sum(detail::access::view_of(c), all, site);
}

}  // namespace shmwin
