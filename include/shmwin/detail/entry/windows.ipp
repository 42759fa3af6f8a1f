#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>

#include <shmwin/detail/entry/windows.hpp>  // NOLINT(misc-header-include-cycle): header-only, it includes this
#include <shmwin/detail/window/migration.hpp>
#include <shmwin/detail/window/node_array.hpp>
#include <shmwin/detail/window/replication.hpp>

namespace shmwin::detail {

template <class Segments>
Segments& segments_in(segment_table* table) {
  if (table == nullptr) raise<usage_error>({"the window is empty: it was default-constructed or moved from"});
  return static_cast<Segments&>(*table);
}

template <class Segments, class... Arguments>
std::unique_ptr<segment_table> make_segments(const comm_view* view, const element_kind& element, std::size_t count,
                                             call_site site, Arguments... arguments) try {
  const comm_state& comm = state_of(view);
  const observed scope{comm, operation::make_window, site, {.bytes = count * element.size}};
  return std::make_unique<Segments>(comm, element, count, arguments..., site);
} catch (const error&) {
  rethrow_from(operation::make_window, site);
}

SHMWIN_DECL std::unique_ptr<segment_table> make_fixed(const comm_view* view, const element_kind& element,
                                                      std::size_t count, initialiser initialise, call_site site) {
  return make_segments<fixed_segments>(view, element, count, site, initialise);
}

SHMWIN_DECL std::unique_ptr<segment_table> make_growable(const comm_view* view, const element_kind& element,
                                                         std::size_t count, growth_rule rule, initialiser initialise,
                                                         call_site site) {
  return make_segments<appendable_segments>(view, element, count, site, rule, initialise);
}

SHMWIN_DECL const segment& find_segment(const segment_table* table, int rank, const char* call, call_site site) {
  return *as_call(call, site, [&] { return &segments_in<segments>(const_cast<segment_table*>(table)).of(rank); });
}

SHMWIN_DECL void sync_fixed(segment_table* table, call_site site) {
  as_call(operation::sync, site, [&] { segments_in<fixed_segments>(table).sync(site); });
}

SHMWIN_DECL void repartition(segment_table* table, std::size_t count, call_site site) {
  as_call(operation::repartition, site, [&] { segments_in<fixed_segments>(table).repartition(count, site); });
}

SHMWIN_DECL void sync_growable(segment_table* table, call_site site) {
  as_call(operation::sync, site, [&] { segments_in<appendable_segments>(table).sync(site); });
}

SHMWIN_DECL void append(segment_table* table, function_ref<std::span<const raw_parcel>()> parcels, call_site site) {
  as_call(operation::append, site, [&] { segments_in<appendable_segments>(table).append(parcels, site); });
}

SHMWIN_DECL void push(segment_table* table, int rank, byte_span data, call_site site) {
  as_call(operation::push, site, [&] { segments_in<appendable_segments>(table).push(rank, data, site); });
}

SHMWIN_DECL void reserve(segment_table* table, std::size_t count, call_site site) {
  as_call(operation::reserve, site, [&] { segments_in<appendable_segments>(table).reserve(count, site); });
}

SHMWIN_DECL void resize(segment_table* table, std::size_t count, initialiser initialise, call_site site) {
  as_call(operation::resize, site, [&] { segments_in<appendable_segments>(table).resize(count, initialise, site); });
}

SHMWIN_DECL void shrink_to_fit(segment_table* table, call_site site) {
  as_call(operation::shrink_to_fit, site, [&] { segments_in<appendable_segments>(table).shrink_to_fit(site); });
}

SHMWIN_DECL void migrate(const comm_view* view, function_ref<ragged_args()> describe, segment_table* table,
                         call_site site) {
  as_call(operation::alltoallv, site,
          [&] { migrate(state_of(view), describe, static_cast<appendable_segments*>(table), site); });
}

SHMWIN_DECL std::unique_ptr<segment_table> replicate(const comm_view* view, const element_kind& element,
                                                     function_ref<byte_span()> range, int root, call_site site) try {
  byte_span source;
  const auto count = [&] { return (source = range()).size() / element.size; };
  replication making{state_of(view), element, root, replication::copied, count, site};
  making.allocate(nullptr);
  making.copy_from_root(source);
  return making.finish();
} catch (const error&) {
  rethrow_from(operation::replicate, site);
}

SHMWIN_DECL std::unique_ptr<segment_table> replicate(const comm_view* view, const element_kind& element,
                                                     std::size_t count, initialiser initialise,
                                                     function_ref<void(std::byte*, interval)> fill,
                                                     std::optional<int> root, call_site site) try {
  replication making{state_of(view), element, root, replication::filled, [&] { return count; }, site};
  making.allocate(initialise);
  making.fill_with(fill);
  return making.finish();
} catch (const error&) {
  rethrow_from(operation::replicate, site);
}

SHMWIN_DECL std::unique_ptr<segment_table> replicate_produced(const comm_view* view, const element_kind& element,
                                                              producer produce, int root, call_site site) try {
  replication making{state_of(view), element, root, replication::produced, [] { return std::size_t{0}; }, site};
  making.produce_with(produce);
  return making.finish();
} catch (const error&) {
  rethrow_from(operation::replicate, site);
}

SHMWIN_DECL std::unique_ptr<segment_table> make_node_array(const comm_view* view, const element_kind& element,
                                                           std::size_t count, initialiser initialise, call_site site) {
  return as_call(operation::make_node_array, site,
                 [&] { return make_array_on_every_node(state_of(view), element, count, initialise, site); });
}

SHMWIN_DECL void allreduce_nodes(const comm_view* view, const segment_table* table, const element_kind& element,
                                 const combiner& op, call_site site) try {
  const comm_state& comm = state_of(view);
  call what = comm.call_of(operation::allreduce_nodes, site);
  what.reduction = op.name;
  use_node_array(comm, what, static_cast<const fixed_segments*>(table), element,
                 [&](byte_span all) { return cluster_of(comm).reduce_arrays(comm, all, op); });
} catch (const error&) {
  rethrow_from(operation::allreduce_nodes, site);
}

SHMWIN_DECL void broadcast_nodes(const comm_view* view, const segment_table* table, const element_kind& element,
                                 int root, call_site site) try {
  const comm_state& comm = state_of(view);
  call what = comm.call_of(operation::broadcast_nodes, site);
  what.root = root;
  use_node_array(comm, what, static_cast<const fixed_segments*>(table), element,
                 [&](byte_span all) { return cluster_of(comm).broadcast_array(comm, all, comm.ranks.node_of(root)); });
} catch (const error&) {
  rethrow_from(operation::broadcast_nodes, site);
}

}  // namespace shmwin::detail
