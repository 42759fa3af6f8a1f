#pragma once

#include <vector>

#include <shmwin/comm.hpp>
#include <shmwin/detail/entry/collectives.hpp>
#include <shmwin/statistics.hpp>

namespace shmwin {

/// The minimum, mean and maximum over the ranks of `c` of what each has counted in `s` so far, for every operation that
/// any has called. Collective, and not counted itself.
template <backend_policy B>
[[nodiscard]] std::vector<operation_summary> summarise(const comm<B>& c, const statistics& s,
                                                       call_site site = call_site::current()) {
  return detail::summarise(detail::access::view_of(c), s, site);
}

}  // namespace shmwin
