#pragma once

#include <shmwin/comm.hpp>
#include <shmwin/detail/entry/collectives.hpp>
#include <shmwin/dispatch/request.hpp>

namespace shmwin {

/// Returns when all ranks have called it. Orders earlier accesses to the node's windows before later ones.
template <backend_policy B>
void barrier(const comm<B>& c, call_site site = call_site::current()) {
  detail::barrier(detail::access::view_of(c), site);
}

/// The non-blocking form.
template <backend_policy B>
[[nodiscard]] request<> ibarrier(const comm<B>& c, call_site site = call_site::current()) {
  return request<>{detail::launch_barrier(detail::access::view_of(c), site)};
}

}  // namespace shmwin
