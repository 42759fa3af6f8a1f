#pragma once

#include <cstddef>
#include <optional>

#include <shmwin/detail/algorithm/cluster_algorithms.hpp>
#include <shmwin/detail/cluster/network_reduction.hpp>
#include <shmwin/detail/cluster/network_transfer.hpp>
#include <shmwin/detail/cluster/node_arrays.hpp>
#include <shmwin/op.hpp>

namespace shmwin::detail {

/// The algorithms between nodes of any backend that has a `network`.
class network_algorithms final : public cluster_algorithms {
 public:
  void attach(const comm_state& comm) const override { monitor::attach(comm); }

  [[nodiscard]] task enter(const comm_state& comm, const call& c) const override {
    return comm.owner.log->record(c, comm.owner.node.steps.refusal()) ? barrier_across_nodes(comm) : task{};
  }

  [[nodiscard]] task barrier(const comm_state& comm) const override { return barrier_across_nodes(comm); }

  /// The ranks find the first that has a fault, and that one broadcasts it.
  [[nodiscard]] task share_fault(const comm_state& comm, std::optional<fault>& problem) const override {
    int first = problem ? comm.rank : comm.size();
    std::byte* const value = bytes_of_one(first).data();
    const reduction least{value, value, 1, builtin_combiner<int, op::min_t>};
    co_await network_reduction::run(comm, least);
    if (first == comm.size()) co_return;
    fault why = problem.value_or(fault{});
    co_await broadcast_across_nodes(comm, bytes_of_one(why), first);
    problem = why;
  }

  [[nodiscard]] task start(const comm_state& comm, const transfer& plan) const override {
    return transfer_across_nodes(comm, plan);
  }

  [[nodiscard]] task start(const comm_state& comm, const reduction& plan) const override {
    return network_reduction::run(comm, plan);
  }

  [[nodiscard]] task announce(const comm_state& comm, sparse_exchange& parts) const override {
    return announce_across_nodes(comm, parts);
  }

  [[nodiscard]] task deliver(const comm_state& comm, sparse_exchange& parts) const override {
    return deliver_across_nodes(comm, parts);
  }

  [[nodiscard]] task reduce_arrays(const comm_state& comm, byte_span array, const combiner& op) const override {
    return reduce_node_arrays(comm, array, op);
  }

  [[nodiscard]] task broadcast_array(const comm_state& comm, byte_span array, int root_node) const override {
    return broadcast_node_array(comm, array, root_node);
  }
};

}  // namespace shmwin::detail
