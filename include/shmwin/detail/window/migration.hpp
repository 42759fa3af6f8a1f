#pragma once

#include <cstddef>
#include <span>

#include <shmwin/detail/collective/execute.hpp>
#include <shmwin/detail/window/appendable_segments.hpp>

namespace shmwin::detail {

// `alltoallv` into a window.

/// Within one node it is an append, which takes half the steps.
inline void migrate_within_node(const comm_state& comm, function_ref<ragged_args()> describe,
                                appendable_segments& table, call_site site) {
  small_vector<raw_parcel> blocks;
  const auto list = [&]() -> std::span<const raw_parcel> {
    const ragged_args a = describe();
    for (const raw_parcel& p : a.parcels) comm.ranks.require(p.rank, "the parcel's rank");
    for (int rank = 0; index(rank) < a.in_blocks.size(); ++rank) {
      if (const byte_span part = a.in_blocks[index(rank)]; !part.empty()) blocks.push_back({rank, part});
    }
    return a.in_blocks.empty() ? a.parcels : blocks;
  };
  table.append(list, site, operation::alltoallv);
}

/// `table` is null for an empty window.
inline void migrate(const comm_state& comm, function_ref<ragged_args()> describe, appendable_segments* table,
                    call_site site) {
  static constexpr label into_window{"into a window"};
  if (table != nullptr && !comm.spans_nodes() && table->ranks().data() == comm.members.data())
    return migrate_within_node(comm, describe, *table, site);
  const observed scope{comm, operation::alltoallv, site};
  call what = comm.call_of(operation::alltoallv, site);
  what.reduction = &into_window;
  ragged_args args{operation::alltoallv, everyone, site, kind_of<std::byte>};
  ragged_parts parts = [&] {
    try {
      if (table == nullptr || &table->communicator().owner != &comm.owner)
        raise<usage_error>({"the window was not made on this communicator"});
      args = describe();
      return ragged_parts{comm, what, args};
    } catch (const usage_error&) {
      refuse(comm, what);
    }
  }();
  scope.update(particulars_of(args));
  ragged_stages stages{parts};
  perform(comm, what, [&] { comm.wait(stages.announce()); });

  const small_vector<std::size_t> lengths = stages.lengths();
  const auto confer = [&](const fault* here) {
    if (comm.spans_nodes()) comm.wait(agree(comm, here));
  };
  table->append_by(total_of(lengths) / args.element->size, operation::alltoallv, site, confer, [&](std::byte* tail) {
    args.out.data = tail;
    parts.place(lengths);
    comm.wait(stages.deliver());
  });
}

}  // namespace shmwin::detail
