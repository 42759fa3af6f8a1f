#pragma once

#include <algorithm>
#include <cstddef>

#include <shmwin/detail/cluster/allgather.hpp>

namespace shmwin::detail {

/// Short data goes down a tree whole. Long data is scattered down one and then gathered by all, so that no link carries
/// it more than twice.
inline task broadcast_among(participants among, byte_span data, int root) {
  const int count = among.size;
  const std::size_t extra_copies = index(std::min(count - 1, rooted_tree::usual_radix) - 1);
  const bool scatters = data.size() * extra_copies > 2 * cost_of_round;
  const rooted_tree tree{count, among.after(among.me, -root), scatters ? fan_in : rooted_tree::widest_usual_radix};
  const auto offset = [&](int position) {
    return std::min(data.size(), divide_up(data.size(), index(count)) * index(position));
  };
  const auto part_for = [&](member_range subtree) {
    return scatters ? data.first(offset(subtree.last)).subspan(offset(subtree.first)) : data;
  };
  request_batch batch{among};
  if (tree.parent >= 0) batch.receive(among.after(root, tree.parent), part_for(tree.subtree));
  co_await batch;
  for (int i = 0; i < tree.children(); ++i) batch.send(among.after(root, tree.child(i).first), part_for(tree.child(i)));
  co_await batch;
  if (scatters) co_await allgather_among(among, data.data(), offset, root, true);
}

/// A piece at a time, so that a node spreads one while it is still in the cache.
inline task broadcast_across_nodes(const comm_state& comm, byte_span data, int root) {
  constexpr std::size_t longest_piece = std::size_t{4} << 20U;
  const comm_state& node = comm.owner.node_part;
  const place from = comm.ranks[root];
  const std::size_t length =
      comm.ranks.largest_node() == 1 ? data.size() : even_piece(data.size(), longest_piece, flag_spacing);
  do {
    const byte_span piece = data.first(std::min(length, data.size()));
    if (from.member > 0) co_await transfer_within_node(node, transfer::broadcast_of(piece, from.member));
    if (node.rank == 0) co_await broadcast_among(participants::leaders(comm), piece, from.node);
    if (from.member <= 0 && node.size() > 1) co_await transfer_within_node(node, transfer::broadcast_of(piece, 0));
    data = data.subspan(piece.size());
  } while (!data.empty());
}

}  // namespace shmwin::detail
