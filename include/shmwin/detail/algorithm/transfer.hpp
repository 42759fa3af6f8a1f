#pragma once

#include <cstddef>

#include <shmwin/detail/base/bytes.hpp>
#include <shmwin/detail/comm/endpoint.hpp>
#include <shmwin/detail/sync/step.hpp>

namespace shmwin::detail {

/// A stretch of bytes for each rank: evenly spaced, or from a table.
struct parts {
  std::byte* base = nullptr;
  std::size_t bytes = 0;
  std::size_t stride = 0;
  const byte_span* table = nullptr;

  [[nodiscard]] byte_span operator[](int rank) const {
    return table != nullptr ? table[rank] : byte_span{base + index(rank) * stride, bytes};
  }

  /// The same stretch for every rank.
  static parts same(byte_span all) { return {all.data(), all.size()}; }
  static parts back_to_back(std::byte* base, std::size_t bytes) { return {base, bytes, base != nullptr ? bytes : 0}; }
  static parts listed(const byte_span* table) { return {.table = table}; }
};

/// Which ranks send to which.
struct pattern {
  int from = everyone;    ///< The ranks that send: one or all.
  int to = everyone;      ///< The ranks that receive.
  bool personal = false;  ///< Each receiver gets a part of its own, not the same as all.

  [[nodiscard]] bool sends(int rank) const { return from == everyone || from == rank; }
  [[nodiscard]] bool receives(int rank) const { return to == everyone || to == rank; }

  /// The one rank that sends or the one that receives, if there is such a one.
  [[nodiscard]] int root() const { return from > to ? from : to; }
  [[nodiscard]] bool all_exchange() const { return root() == everyone; }
};

/// Any collective that only moves data, as one rank sees it: `in[r]` goes to rank r, and `out[r]` comes from it.
/// Both ends of each pair know its length.
struct transfer : pattern {
  transfer() = default;
  transfer(parts sent, parts received, int senders = everyone, int receivers = everyone, bool is_personal = false,
           bool is_ragged = false)
      : pattern{senders, receivers, is_personal}, ragged(is_ragged), in(sent), out(received) {}

  bool ragged = false;  ///< Lengths differ. Otherwise all are `in.bytes` and `out.bytes`, on every rank.
  parts in;
  parts out;

  static transfer broadcast_of(byte_span data, int root) { return {parts::same(data), parts::same(data), root}; }

  /// What each sender of an even transfer has for the other members of its node.
  [[nodiscard]] std::size_t stream_size(const comm_state& comm) const {
    return personal ? in.bytes * (comm.members.size() - 1) : in.bytes;
  }
};

/// The members that a rank or `everyone` stands for. On one node, ranks and members have the same numbers.
inline member_range members_for(const comm_state& comm, int rank) {
  if (rank == everyone) return {0, comm.steps.size()};
  return {rank, rank + 1};
}

/// The members that the caller receives from.
inline member_range senders_to(const comm_state& comm, const pattern& shape) {
  if (shape.all_exchange()) return {0, comm.steps.size(), true};
  return shape.receives(comm.rank) ? members_for(comm, shape.from) : member_range{0, 0};
}

/// A sender lines up its parts starting with the next member's, so that receivers do not all turn to one sender.
inline std::size_t position_in_stream(int sender, int receiver, int members) {
  return index(receiver > sender ? receiver - sender - 1 : receiver + members - sender - 1);
}

inline int receiver_at(int sender, std::size_t position, int members) {
  const int receiver = sender + 1 + static_cast<int>(position);
  return receiver < members ? receiver : receiver - members;
}

}  // namespace shmwin::detail
