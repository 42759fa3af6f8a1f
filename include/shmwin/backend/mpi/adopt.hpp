#pragma once

#include <shmwin/backend/mpi/entry.hpp>
#include <shmwin/comm.hpp>
#include <shmwin/dispatch/request.hpp>

namespace shmwin {

/// Takes over a request of the application's own, so that it can be waited for with shmwin's. Its status has MPI's
/// source and tag, and counts bytes, or is SIZE_MAX past 2 GiB. Dropping it completes it.
template <backend_policy B>
[[nodiscard]] request<> adopt(const comm<B>& c, MPI_Request own, call_site site = call_site::current()) {
  return request<>{detail::mpi::adopt(detail::access::view_of(c), own, site)};
}

}  // namespace shmwin
