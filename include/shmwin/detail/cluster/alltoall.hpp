#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>

#include <shmwin/detail/cluster/allgather.hpp>

namespace shmwin::detail {

// An `alltoall` of short parts by Bruck's algorithm. On equal nodes the members first give each other what is meant for
// their counterparts, and then each runs it with its own. So all share the work, and a message has a part from every
// member of a node. On other nodes all ranks run it together.

inline participants alltoall_participants(const comm_state& comm) {
  return participants::has_counterparts(comm) ? participants::counterparts(comm) : participants::all(comm);
}

/// The radix for that, or 0 if the parts had better travel on their own.
inline int radix_for_alltoall(const comm_state& comm, std::size_t part) {
  constexpr std::size_t longest_part = 4096;  // copying this a few times costs about a message
  constexpr std::size_t most_room = std::size_t{16} << 20U;
  const std::size_t bytes = part * index(comm.size());
  if (part > longest_part || bytes > most_room) return 0;
  const int radix = radix_for(alltoall_participants(comm).size, bytes * index(comm.ranks.largest_node()));
  return radix == comm.size() ? 0 : radix;
}

/// Block `d` is for the participant at that distance. Afterwards it is from the one at that distance the other way.
inline task rotate_blocks(participants among, std::byte* blocks, std::size_t block, int radix) {
  const heap_bytes room{2 * index(among.size) * block};
  std::byte* const leaving = room.data();
  std::byte* const arriving = leaving + index(among.size) * block;
  request_batch batch{among};
  for (int width = 1; width < among.size; width *= radix) {
    // Those blocks go `distance` whose own has the same digit at this width. `visit` gets each run of them.
    const auto for_each_run = [&](int distance, std::size_t& at, auto visit) {
      for (int d = distance; d < among.size; d += width * radix) {
        const std::size_t bytes = index(std::min(width, among.size - d)) * block;
        visit(blocks + index(d) * block, std::exchange(at, at + bytes), bytes);
      }
    };
    const int end = std::min(width * radix, among.size);
    std::size_t at = 0;
    for (int distance = width; distance < end; distance += width) {
      const std::size_t start = at;
      for_each_run(distance, at,
                   [&](std::byte* run, std::size_t to, std::size_t bytes) { copy_bytes(leaving + to, run, bytes); });
      batch.send(among.after(among.me, distance), {leaving + start, at - start});
      batch.receive(among.after(among.me, -distance), {arriving + start, at - start});
    }
    co_await batch;
    at = 0;
    for (int distance = width; distance < end; distance += width)
      for_each_run(distance, at, [&](std::byte* run, std::size_t from, std::size_t bytes) {
        copy_bytes(run, arriving + from, bytes);
      });
  }
}

inline task alltoall_in_rounds(const comm_state& comm, transfer plan, int radix) {
  const participants among = alltoall_participants(comm);
  const int members = comm.size() / among.size;
  const std::size_t part = plan.in.bytes;
  const heap_bytes room{2 * index(comm.size()) * part};
  std::byte* const first = room.data();
  std::byte* const second = first + index(comm.size()) * part;
  const auto for_each_part = [&](int direction, auto visit) {
    for (int distance = 0; distance < among.size; ++distance) {
      const int there = among.after(among.me, direction * distance);
      for (int member = 0; member < members; ++member) {
        visit(among.are_all() ? there : comm.ranks.rank_at(there, member), index(member * among.size + distance) * part,
              index(distance * members + member) * part);
      }
    }
  };
  for_each_part(1, [&](int rank, std::size_t by_member, std::size_t /*by_node*/) {
    copy_bytes(first + by_member, plan.in[rank].data(), part);
  });
  if (members > 1) {
    const std::size_t row = index(among.size) * part;
    const transfer deal{parts::back_to_back(first, row), parts::back_to_back(second, row), everyone, everyone, true};
    co_await transfer_within_node(comm.owner.node_part, deal);
    for_each_part(1, [&](int /*rank*/, std::size_t by_member, std::size_t by_node) {
      copy_bytes(first + by_node, second + by_member, part);
    });
  }
  co_await rotate_blocks(among, first, index(members) * part, radix);
  for_each_part(-1, [&](int rank, std::size_t /*by_member*/, std::size_t by_node) {
    copy_bytes(plan.out[rank].data(), first + by_node, part);
  });
}

}  // namespace shmwin::detail
