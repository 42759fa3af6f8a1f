#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include <shmwin/detail/collective/launcher.hpp>
#include <shmwin/detail/collective/split.hpp>
#include <shmwin/detail/comm/comm_handle.hpp>
#include <shmwin/detail/entry/comm.hpp>  // NOLINT(misc-header-include-cycle): header-only, it includes this

namespace shmwin::detail {

[[gnu::cold]] SHMWIN_DECL std::vector<comm_ptr> start_ranks(std::shared_ptr<host> backend) {
  const auto shared = std::make_shared<group>(std::move(backend));
  std::vector<comm_ptr> ranks(shared->own_ranks.size());
  for (std::size_t i = 0; i < ranks.size(); ++i) ranks[i] = join(shared, shared->own_ranks[i], {});
  return ranks;
}

SHMWIN_DECL void run_ranks(const std::vector<comm_ptr>& ranks, function_ref<void(const comm_ptr&)> body,
                           call_site site) {
  launcher{ranks, body, site}.run();
}

SHMWIN_DECL comm_ptr node_of(const comm_ptr& world) { return {world, &state_of(world.get()).owner.node}; }

SHMWIN_DECL comm_ptr split(const comm_view* view, int color, int key, call_site site) try {
  const comm_state& comm = state_of(view);
  const observed scope{comm, operation::split, site};
  comm_ptr part;
  perform(comm, comm.call_of(operation::split, site), [&] { part = splitting{comm, color, key}.join_part(); });
  return part;
} catch (const error&) {
  rethrow_from(operation::split, site);
}

SHMWIN_DECL int node_count(const comm_view* view) { return state_of(view).ranks.node_count(); }

SHMWIN_DECL int node_of(const comm_view* view, int rank, const char* call, call_site site) try {
  state_of(view).ranks.require(rank);
  return state_of(view).ranks[rank].node;
} catch (const error&) {
  rethrow_from(call, site);
}

SHMWIN_DECL observer* observe(const comm_view* view, observer* watcher) {
  return std::exchange(state_of(view).owner.watcher, watcher);
}

SHMWIN_DECL void fail(const comm_view* view, std::string_view why) {
  rank_state& self = state_of(view).self();
  if (self.closed) return;
  self.fail(fault::of(fault_kind::other, why));
  if (!self.in_run) self.abort_other_nodes();
}

SHMWIN_DECL std::array<std::size_t, 4> memory_counts(const comm_view* view, call_site site) try {
  const comm_state& comm = state_of(view);
  comm.self().require_open();
  const pool& memory = comm.owner.shared->memory;
  return {memory.accounting().used, memory.accounting().reserved, memory.accounting().peak, memory.kept_bytes()};
} catch (const error&) {
  rethrow_from("node_memory", site);
}

}  // namespace shmwin::detail
