#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <utility>

#include <shmwin/detail/algorithm/select_transfer.hpp>
#include <shmwin/detail/base/function_ref.hpp>
#include <shmwin/detail/cluster/request_batch.hpp>
#include <shmwin/detail/cluster/schedules.hpp>

namespace shmwin::detail {

/// Bruck's allgather, in place. Block `i` of `whole` begins at `offset(i)`. Blocks are counted from participant
/// `first`, who with `first_has_all` is sent nothing.
inline task allgather_among(participants among, std::byte* whole, function_ref<std::size_t(int)> offset, int first = 0,
                            bool first_has_all = false) {
  const int count = among.size;
  const int me = among.after(among.me, -first);
  const int radix = radix_for(count);
  // Blocks that wrap round the end travel in one message too, or they would take two shares of a link.
  const auto head_of = [&](int block, int blocks) {
    return byte_span{whole + offset(block), whole + offset(std::min(block + blocks, count))};
  };
  const auto tail_of = [&](int block, int blocks) {
    return byte_span{whole, offset(std::max(block + blocks - count, 0))};
  };
  request_batch batch{among};
  for (int held = 1; held < count; held *= radix) {
    small_vector<std::byte> leaving;
    small_vector<std::byte> arriving;
    std::array<byte_span, 2> places;
    if (const int most = std::min(held, count - held); !tail_of(me, most).empty()) {
      for (const byte_span part : {head_of(me, most), tail_of(me, most)}) append(leaving, part);
    }
    for (int distance = held; distance < std::min(held * radix, count); distance += held) {
      const int blocks = std::min(held, count - distance);
      const std::size_t bytes = head_of(me, blocks).size() + tail_of(me, blocks).size();
      if (!first_has_all || me != distance)
        batch.send(among.after(among.me, -distance), {leaving.empty() ? whole + offset(me) : leaving.data(), bytes});
      if (first_has_all && me == 0) continue;
      byte_span room = head_of(among.after(me, distance), blocks);
      if (const byte_span tail = tail_of(among.after(me, distance), blocks); !tail.empty()) {
        places = {room, tail};
        arriving.reset(room.size() + tail.size());
        room = arriving;
      }
      batch.receive(among.after(among.me, distance), room);
    }
    co_await batch;
    for (const std::byte* at = arriving.data(); const byte_span place : places)
      copy_bytes(place.data(), std::exchange(at, at + place.size()), place.size());
  }
}

/// The members of each node have met on entering the call, so only the leaders need meet.
inline task barrier_across_nodes(const comm_state& comm) {
  const comm_state& node = comm.owner.node_part;
  const auto no_bytes = [](int /*block*/) { return std::size_t{0}; };
  if (node.rank == 0) co_await allgather_among(participants::leaders(comm), nullptr, no_bytes);
  if (node.size() > 1) co_await transfer_within_node(node, transfer::broadcast_of({}, 0));
}

/// Gathers in each node, exchanges between the leaders, and broadcasts the whole in each node. The parts travel node by
/// node and back to back, so any other output needs a bounce buffer.
inline task allgather_across_nodes(const comm_state& comm, transfer plan) {
  const comm_state& node = comm.owner.node_part;
  const layout& ranks = comm.ranks;
  byte_span whole{plan.out.base, plan.out.bytes * index(comm.size())};
  bool is_in_place = ranks.in_blocks();
  small_vector<std::size_t> offsets;
  for (int n = 0; plan.ragged && n < ranks.node_count(); ++n) {
    offsets.push_back(whole.size());
    for (int member = 0; member < ranks.size_of(n); ++member) {
      const byte_span part = plan.out[ranks.rank_at(n, member)];
      is_in_place = is_in_place && (whole.empty() || part.empty() || part.data() == whole.data() + whole.size());
      whole = {whole.empty() ? part.data() : whole.data(), whole.size() + part.size()};
    }
  }
  offsets.push_back(whole.size());
  const auto offset = [&](int n) {
    return plan.ragged ? offsets[index(n)] : index(ranks.ranks_before(n)) * plan.out.bytes;
  };
  const heap_bytes bounce_buffer = is_in_place ? heap_bytes{} : heap_bytes{whole.size()};
  if (!is_in_place) whole = {bounce_buffer.data(), whole.size()};

  small_vector<byte_span> own_parts;
  for (std::byte* at = whole.data() + offset(ranks.node()); const int rank : comm.members)
    own_parts.push_back({std::exchange(at, at + plan.out[rank].size()), plan.out[rank].size()});
  const transfer collect{plan.in,    {.bytes = plan.out.bytes, .table = own_parts.data()}, everyone, 0, false,
                         plan.ragged};
  co_await transfer_within_node(node, collect);
  if (node.rank == 0) co_await allgather_among(participants::leaders(comm), whole.data(), offset);
  if (node.size() > 1) co_await transfer_within_node(node, transfer::broadcast_of(whole, 0));

  const std::byte* at = whole.data();
  for (int position = 0; !is_in_place && position < comm.size(); ++position) {
    const byte_span part = plan.out[ranks.by_node(position)];
    copy_bytes(part.data(), std::exchange(at, at + part.size()), part.size());
  }
}

}  // namespace shmwin::detail
