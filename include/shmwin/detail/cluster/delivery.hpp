#pragma once

#include <ranges>

#include <algorithm>

#include <shmwin/detail/algorithm/sparse_exchange.hpp>
#include <shmwin/detail/cluster/allgather.hpp>

namespace shmwin::detail {

// The second stage of a `sparse_exchange`: the parts that have not come with their records.

/// Those between the members of a node.
inline task deliver_within_node(const comm_state& comm, const sparse_exchange& x) {
  const auto member_of = [&](int who) { return who == everyone ? everyone : comm.ranks[who].member; };
  small_vector<byte_span> in(comm.members.size(), {});
  small_vector<byte_span> out(comm.members.size(), {});
  for (const auto& [to, part] : x.outgoing) {
    if (part.size() > x.longest_carried && to != comm.rank && comm.is_near(to)) in[index(member_of(to))] = part;
  }
  for (const sparse_exchange::arrival& a : x.incoming) {
    if (a.data == nullptr && a.rank != comm.rank && comm.is_near(a.rank))
      out[index(member_of(a.rank))] = {a.place, a.length};
  }
  const transfer plan{x.personal ? parts::listed(in.data()) : parts::same(in[index(member_of(x.to))]),
                      x.from == everyone ? parts::listed(out.data()) : parts::same(out[index(member_of(x.from))]),
                      member_of(x.from),
                      member_of(x.to),
                      x.personal,
                      true};
  co_await transfer_within_node(comm.owner.node_part, plan);
}

inline void copy_carried_parts(const sparse_exchange& x) {
  for (const sparse_exchange::arrival& a : x.incoming) {
    if (a.data != nullptr) copy_bytes(a.place, a.data, a.length);
  }
}

/// Each pair of ranks exchanges its part directly, the nearest in rank first, which needs no memory on the way. If the
/// parts were not `announced`, none has been carried, and empty ones travel too.
inline task deliver_pairwise(const comm_state& comm, const sparse_exchange& x, bool announced) {
  request_batch batch{participants::all(comm)};
  for (const bool is_higher : {true, false}) {
    for (const auto& [to, part] : x.outgoing) {
      if ((to > comm.rank) == is_higher && (!announced || part.size() > x.longest_carried) && !comm.is_near(to))
        batch.send(to, part);
    }
    for (const sparse_exchange::arrival& a : std::views::reverse(x.incoming)) {
      if ((a.rank < comm.rank) == is_higher && a.data == nullptr && !comm.is_near(a.rank))
        batch.receive(a.rank, {a.place, a.length});
    }
  }
  if (x.has_long_near_parts) co_await deliver_within_node(comm, x);
  copy_carried_parts(x);
  co_await batch;
}

/// In an `allgatherv` all ranks know all lengths by now. If any part is long, all travel as in an `allgather`.
inline task deliver_to_all(const comm_state& comm, const sparse_exchange& x) {
  if (std::ranges::all_of(x.incoming, [&](const auto& a) { return a.length <= x.longest_carried; }))
    co_return copy_carried_parts(x);
  small_vector<byte_span> out(index(comm.size()), {});
  for (const sparse_exchange::arrival& a : x.incoming) out[index(a.rank)] = {a.place, a.length};
  const byte_span in = x.outgoing.empty() ? byte_span{} : x.outgoing[0].bytes;
  const transfer plan{parts::same(in), parts::listed(out.data()), everyone, everyone, false, true};
  co_await allgather_across_nodes(comm, plan);
}

inline task deliver_across_nodes(const comm_state& comm, const sparse_exchange& x) {
  return !x.personal && x.to == everyone ? deliver_to_all(comm, x) : deliver_pairwise(comm, x, true);
}

}  // namespace shmwin::detail
