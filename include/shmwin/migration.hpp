#pragma once

#include <shmwin/dispatch/detail/ragged_operands.hpp>
#include <shmwin/window.hpp>

namespace shmwin {

/// Sends each rank its part of `in`, parcels or `blocks`, and appends what arrives to the caller's segment of `w`, by
/// source rank. Collective over the whole communicator, of which `w` must be a window. `in` may lie in `w`.
/// If one node has no memory for it, all ranks get a memory_error and no segment's contents change.
template <backend_policy B, class T, growable Growth, ragged_input_of<T> In>
void alltoallv(const comm<B>& c, const In& in, window<T, B, Growth>& w, call_site site = call_site::current()) {
  detail::ragged_operands<const In&, detail::into<std::span<T>>> operands{in, {}};
  const auto describe = [&] {
    return operands.template erased<operation::alltoallv>(*detail::access::view_of(c), detail::everyone, site);
  };
  detail::migrate(detail::access::view_of(c), describe, detail::access::table_of(w), site);
}

}  // namespace shmwin
