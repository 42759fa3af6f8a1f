#pragma once

#include <algorithm>
#include <cstddef>

#include <shmwin/detail/cluster/broadcast.hpp>
#include <shmwin/detail/cluster/split_reduction.hpp>

// An array that the members of each node share. Each takes a slice, and works on it with its counterparts on the other
// nodes, a piece at a time.
namespace shmwin::detail {

/// Calls `work(counterparts, piece)` for the caller's slice of `count` elements. Only those members have one that have
/// a counterpart on every node.
template <class Work>
task for_own_slice(const comm_state& comm, std::size_t count, std::size_t element_size, Work work) {
  constexpr std::size_t shortest_slice = std::size_t{16} << 10U;
  const std::size_t workers = std::clamp<std::size_t>(std::min(count, count * element_size / shortest_slice), 1,
                                                      index(comm.ranks.smallest_node()));
  if (index(comm.owner.node.rank) >= workers) co_return;
  const participants among = participants::counterparts(comm);
  const interval slice = even_part(count, index(comm.owner.node.rank), workers);
  const std::size_t length = even_piece(slice.size(), divide_up(longest_piece_among(among), element_size), 1);
  std::size_t at = 0;
  do {
    co_await work(among, slice.part(at, length));
  } while ((at += length) < slice.size());
}

inline task reduce_node_arrays(const comm_state& comm, byte_span array, const combiner& op) {
  return for_own_slice(comm, array.size() / op.size, op.size, [array, &op](const participants& among, interval piece) {
    std::byte* const first = array.data() + piece.begin * op.size;
    return reduce_among(among, {first, first, piece.size(), op});
  });
}

inline task broadcast_node_array(const comm_state& comm, byte_span array, int root_node) {
  return for_own_slice(comm, array.size(), 1, [=](const participants& among, interval piece) {
    return broadcast_among(among, array.subspan(piece.begin, piece.size()), root_node);
  });
}

}  // namespace shmwin::detail
