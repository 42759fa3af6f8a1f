#pragma once

#include <shmwin/detail/algorithm/reduction.hpp>
#include <shmwin/detail/algorithm/sparse_exchange.hpp>
#include <shmwin/detail/algorithm/transfer.hpp>
#include <shmwin/detail/base/fault.hpp>
#include <shmwin/detail/progress/task.hpp>

namespace shmwin::detail {

/// What a communicator that spans nodes runs. The backend supplies it, so that a program on threads does not compile
/// it.
class cluster_algorithms {
 public:
  /// Readies a new communicator.
  virtual void attach(const comm_state& comm) const = 0;

  /// For the start of `c`, on the communicator's own channel. Returns what must be done first, if anything.
  [[nodiscard]] virtual task enter(const comm_state& comm, const call& c) const = 0;

  /// When it ends, all ranks have entered the call.
  [[nodiscard]] virtual task barrier(const comm_state& comm) const = 0;

  /// If any rank has a `problem`, gives one of them to all.
  [[nodiscard]] virtual task share_fault(const comm_state& comm, std::optional<fault>& problem) const = 0;

  /// The parts are even.
  [[nodiscard]] virtual task start(const comm_state& comm, const transfer& plan) const = 0;
  [[nodiscard]] virtual task start(const comm_state& comm, const reduction& plan) const = 0;

  [[nodiscard]] virtual task announce(const comm_state& comm, sparse_exchange& parts) const = 0;
  [[nodiscard]] virtual task deliver(const comm_state& comm, sparse_exchange& parts) const = 0;

  /// For an array that the members of each node share. They have all entered the call, and wait for each other after.
  [[nodiscard]] virtual task reduce_arrays(const comm_state& comm, byte_span array, const combiner& op) const = 0;
  [[nodiscard]] virtual task broadcast_array(const comm_state& comm, byte_span array, int root_node) const = 0;

 protected:
  ~cluster_algorithms() = default;
};

inline const cluster_algorithms& cluster_of(const comm_state& comm) { return *comm.owner.shared->home->cluster; }

/// If any rank has a fault, throws one of them on all, as an `agreed_fault`. `mine` is null on a rank without a fault.
inline task agree(const comm_state& comm, const fault* mine) {
  std::optional<fault> problem;
  if (mine != nullptr) problem = *mine;
  task sharing =
      comm.spans_nodes() ? cluster_of(comm).share_fault(comm, problem) : share_first_fault(comm.steps, problem);
  co_await sharing;
  throw_if_any(problem);
}

}  // namespace shmwin::detail
