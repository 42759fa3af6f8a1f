#pragma once

#include <cstddef>
#include <memory>

#include <shmwin/op.hpp>
#include <shmwin/window.hpp>

namespace shmwin {

/// Collective over the whole communicator. A fixed window whose `all()` has `count` value-initialised elements on every
/// node, tiled evenly by the segments. If one node has no memory for it, all ranks get a memory_error.
template <shareable T, backend_policy B>
[[nodiscard]] window<T, B> make_node_array(const comm<B>& c, std::size_t count, call_site site = call_site::current()) {
  window<T, B> made;
  detail::access::owner_of_table(made) = detail::make_node_array(detail::access::view_of(c), detail::kind_of<T>, count,
                                                                 &detail::value_initialise<T>, site);
  return made;
}

/// Collective over the whole communicator. Combines the nodes' `all()` element by element, in place and in node order.
/// It sees all earlier writes to the window, and its own are seen when it returns. The ranks of a node share the work.
template <backend_policy B, shareable T, operation_on<T> Op>
void allreduce_nodes(const comm<B>& c, window<T, B>& array, Op op, call_site site = call_site::current()) {
  detail::allreduce_nodes(detail::access::view_of(c), detail::access::table_of(array), detail::kind_of<T>,
                          detail::combiner::of<T>(std::addressof(op)), site);
}

/// The same, copying `all()` from the node of the rank `root` to every node.
template <backend_policy B, shareable T>
void broadcast_nodes(const comm<B>& c, window<T, B>& array, int root, call_site site = call_site::current()) {
  detail::broadcast_nodes(detail::access::view_of(c), detail::access::table_of(array), detail::kind_of<T>, root, site);
}

}  // namespace shmwin
