#pragma once

#include <cstddef>
#include <utility>

#include <shmwin/detail/algorithm/cluster_algorithms.hpp>
#include <shmwin/detail/algorithm/node_reduction.hpp>

namespace shmwin::detail {

inline task start_directly(const comm_state& comm, const reduction& plan) {
  if (comm.spans_nodes()) return cluster_of(comm).start(comm, plan);
  return plan.op.own_algorithm != nullptr ? plan.op.own_algorithm(comm, plan) : reduce_within_node(comm, plan);
}

/// For a `reduce_scatter` whose output lies in its input, where other ranks may still be reading.
inline task reduce_into_bounce_buffer(const comm_state& comm, reduction plan) {
  const std::size_t bytes = plan.bytes() / index(comm.size());
  const heap_bytes bounce{bytes, plan.op.alignment};
  std::byte* const out = std::exchange(plan.out, bounce.data());
  co_await start_directly(comm, plan);
  copy_bytes(out, bounce.data(), bytes);
}

/// A reduction on any layout.
inline task start(const comm_state& comm, const reduction& plan) {
  const bool is_in_input = plan.scatters() && overlap({plan.out, 1}, plan.input({0, plan.count}));
  return is_in_input ? reduce_into_bounce_buffer(comm, plan) : start_directly(comm, plan);
}

}  // namespace shmwin::detail
