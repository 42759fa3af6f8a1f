#pragma once

#include <shmwin/detail/comm/endpoint.hpp>

namespace shmwin::detail {

/// The ranks that run an algorithm between nodes, numbered from 0: one of each node, or all.
class participants {
 public:
  static participants leaders(const comm_state& comm) { return {comm, 0}; }
  static participants all(const comm_state& comm) { return {comm, everyone}; }

  /// Whether each member of a node can work with its counterparts on the others. Threads would share MPI's lock.
  static bool has_counterparts(const comm_state& comm) {
    return comm.ranks.has_equal_nodes() && !comm.ranks.has_threads();
  }
  static participants counterparts(const comm_state& comm) { return {comm, comm.owner.node.rank}; }

  [[nodiscard]] bool are_leaders() const { return member_ == 0; }
  [[nodiscard]] bool are_all() const { return member_ == everyone; }
  [[nodiscard]] int rank_of(int i) const { return member_ == everyone ? i : comm.ranks.rank_at(i, member_); }

  /// How many of the communicator's ranks those before `i` stand for.
  [[nodiscard]] int ranks_before(int i) const { return member_ == everyone ? i : comm.ranks.ranks_before(i); }

  /// Counts round in a circle. `distance` is less than `size`, either way.
  [[nodiscard]] int after(int i, int distance) const {
    const int sum = i + distance;
    if (sum < 0) return sum + size;
    return sum < size ? sum : sum - size;
  }

  const comm_state& comm;
  const int size;
  const int me;

 private:
  participants(const comm_state& on, int member)
      : comm(on),
        size(member == everyone ? on.size() : on.ranks.node_count()),
        me(member == everyone ? on.rank : on.ranks.node()),
        member_(member) {}

  int member_;
};

}  // namespace shmwin::detail
