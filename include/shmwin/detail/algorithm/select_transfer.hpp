#pragma once

#include <shmwin/detail/algorithm/cluster_algorithms.hpp>
#include <shmwin/detail/algorithm/long_transfer.hpp>
#include <shmwin/detail/algorithm/short_transfer.hpp>

namespace shmwin::detail {

inline void copy_own_part(const comm_state& comm, const transfer& plan) {
  if (plan.sends(comm.rank) && plan.receives(comm.rank)) {
    copy_bytes(plan.out[comm.rank].data(), plan.in[comm.rank].data(), plan.in[comm.rank].size());
  }
}

inline task transfer_at_once(const comm_state& comm, transfer plan) {
  if (comm.members.size() == 1) co_return copy_own_part(comm, plan);
  co_await stepper{comm.steps, short_transfer{comm, plan}};
}

inline task transfer_within_node(const comm_state& comm, const transfer& plan) {
  return comm.members.size() == 1 || short_transfer::suits(comm, plan) ? transfer_at_once(comm, plan)
                                                                       : long_transfer::run(comm, plan);
}

/// A transfer on any layout.
inline task start(const comm_state& comm, const transfer& plan) {
  return comm.spans_nodes() ? cluster_of(comm).start(comm, plan) : transfer_within_node(comm, plan);
}

}  // namespace shmwin::detail
