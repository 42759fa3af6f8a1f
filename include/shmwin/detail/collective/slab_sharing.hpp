#pragma once

#include <algorithm>
#include <cstddef>
#include <mutex>

#include <shmwin/detail/collective/node_call.hpp>
#include <shmwin/detail/os/slab_mapping.hpp>

// How the members of a node come to have the same slab mapped. All throw an `agreed_fault` if one cannot.
namespace shmwin::detail {

inline bool speaks_for_process(const node_call& x) {
  return x.shared.members[index(x.steps.me())] == x.shared.own_ranks[0];
}

/// For a sparse slab, which some or none of the members have mapped.
[[gnu::cold]] inline const slab& share_slab(node_call& x, address start, std::size_t bytes) {
  const slab* mapped = nullptr;
  x.together([&] { mapped = &x.shared.memory.space.map_sparse(start, bytes); });
  x.shared.common_slabs.insert(x.shared.memory.space.slabs.index_of(*mapped));
  return *mapped;
}

[[gnu::cold]] inline const slab& make_sparse_slab(node_call& x, std::size_t bytes) {
  x.together([&] {
    if (speaks_for_process(x) && (bytes > largest_slab || !has_addresses_for(bytes))) cannot_map(bytes, false);
  });
  address start = 0;
  x.together([&] { start = x.steps.me() == 0 ? x.shared.memory.space.make_sparse(bytes) : 0; });
  x.show(start);
  return share_slab(x, x.from<address>(0), bytes);
}

/// Only for the ranks that the backend started. Null in a rank that does not speak for its process.
[[gnu::cold]] inline const slab* make_backend_slab(node_call& x, std::size_t bytes) {
  group& g = x.shared;
  const slab* made = nullptr;
  x.together([&] {
    if (!speaks_for_process(x)) return;
    made = g.home->or_abort(true, [&] { return g.memory.space.map_from_backend(bytes); });
    if (made == nullptr) cannot_map(bytes, true);
  });
  if (made != nullptr) g.common_slabs.insert(g.memory.space.slabs.index_of(*made));
  return made;
}

/// Gives the leader's arena a new slab: of `ample` bytes if it can, and of `needed` at least.
[[gnu::cold]] inline void add_slab(node_call& x, bool is_sparse, std::size_t needed, std::size_t ample) {
  for (std::size_t bytes = std::max(needed, ample);; bytes = needed) {
    try {
      const slab* const made = is_sparse ? &make_sparse_slab(x, bytes) : make_backend_slab(x, bytes);
      const std::scoped_lock guard{x.shared.addresses};
      if (x.steps.me() == 0) x.shared.addresses.adopt(*made);
      return;
    } catch (const agreed_fault&) {
      if (bytes == needed) throw;
    }
  }
}

}  // namespace shmwin::detail
