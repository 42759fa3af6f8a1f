#pragma once

#include <cstddef>

#include <shmwin/comm.hpp>

namespace shmwin {

/// The bytes of a node's windows and tables, over a communicator and all that were split from the same ranks.
struct memory_usage {
  std::size_t used = 0;      ///< In the pages of living segments.
  std::size_t reserved = 0;  ///< Address space in the pool's slabs, which costs no memory until it is used.
  std::size_t peak = 0;      ///< The most that `used` has been.
  std::size_t kept = 0;      ///< In pages that wait for reuse. `options::memory_limit` bounds this and `used` together.
};

/// For the caller's node. Not collective: other ranks may be making or destroying windows meanwhile.
template <backend_policy B>
[[nodiscard]] memory_usage node_memory(const comm<B>& c, call_site site = call_site::current()) {
  const auto [used, reserved, peak, kept] = detail::memory_counts(detail::access::view_of(c), site);
  return {used, reserved, peak, kept};
}

}  // namespace shmwin
