#pragma once

#include <algorithm>
#include <cstddef>

#include <shmwin/detail/cluster/alltoall.hpp>
#include <shmwin/detail/cluster/announcement.hpp>
#include <shmwin/detail/cluster/broadcast.hpp>
#include <shmwin/detail/cluster/delivery.hpp>

namespace shmwin::detail {

/// Whether the parts of a gather, a scatter or an `alltoall` travel as records. All their lengths are known, so that
/// pays only if the records carry them, and save messages.
inline bool suits_records(const comm_state& comm, const transfer& plan) {
  return comm.size() > fan_in && (!plan.all_exchange() || comm.ranks.has_threads()) &&
         (plan.personal ? plan.out.bytes : plan.in.bytes) <=
             longest_carried(comm, sparse_exchange{plan}, index(comm.size()));
}

/// Such a call as a `sparse_exchange`.
inline task transfer_as_exchange(const comm_state& comm, transfer plan, bool announces) {
  sparse_exchange x{plan};
  const auto for_each_rank = [&](int who, auto visit) {
    for (int rank = std::max(who, 0); rank < (who == everyone ? comm.size() : who + 1); ++rank) visit(rank);
  };
  const std::size_t part = plan.personal ? plan.out.bytes : plan.in.bytes;
  if (plan.sends(comm.rank)) for_each_rank(plan.to, [&](int to) { x.outgoing.push_back({to, plan.in[to]}); });
  if (announces) {
    co_await announce_across_nodes(comm, x);
  } else if (plan.receives(comm.rank)) {
    for_each_rank(plan.from, [&](int from) {
      x.incoming.push_back({from, part, from == comm.rank ? plan.in[from].data() : nullptr});
    });
  }
  for (sparse_exchange::arrival& a : x.incoming) a.place = plan.out[a.rank].data();
  if (announces) co_return copy_carried_parts(x);
  x.has_long_near_parts = comm.members.size() > 1 && (plan.all_exchange() || comm.is_near(plan.root()));
  co_await deliver_pairwise(comm, x, false);
}

inline task transfer_across_nodes(const comm_state& comm, const transfer& plan) {
  if (!plan.personal && plan.to == everyone)
    return plan.from == everyone ? allgather_across_nodes(comm, plan)
                                 : broadcast_across_nodes(comm, plan.out[plan.from], plan.from);
  const bool announces = suits_records(comm, plan);
  const int radix = plan.all_exchange() && !announces ? radix_for_alltoall(comm, plan.in.bytes) : 0;
  return radix != 0 ? alltoall_in_rounds(comm, plan, radix) : transfer_as_exchange(comm, plan, announces);
}

}  // namespace shmwin::detail
