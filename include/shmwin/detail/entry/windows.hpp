#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>

#include <shmwin/detail/base/linkage.hpp>
#include <shmwin/detail/erased/collective_args.hpp>
#include <shmwin/detail/erased/comm_view.hpp>
#include <shmwin/detail/erased/growth_rule.hpp>
#include <shmwin/detail/erased/segment_table.hpp>

namespace shmwin::detail {

// A null table is that of an empty window, and a usage_error.

SHMWIN_DECL std::unique_ptr<segment_table> make_fixed(const comm_view* view, const element_kind& element,
                                                      std::size_t count, initialiser initialise, call_site site);
SHMWIN_DECL std::unique_ptr<segment_table> make_growable(const comm_view* view, const element_kind& element,
                                                         std::size_t count, growth_rule rule, initialiser initialise,
                                                         call_site site);

SHMWIN_DECL const segment& find_segment(const segment_table* table, int rank, const char* call, call_site site);
SHMWIN_DECL void sync_fixed(segment_table* table, call_site site);
SHMWIN_DECL void repartition(segment_table* table, std::size_t count, call_site site);

// These are for growable windows. `parcels` may throw usage_error.
SHMWIN_DECL void sync_growable(segment_table* table, call_site site);
SHMWIN_DECL void append(segment_table* table, function_ref<std::span<const raw_parcel>()> parcels, call_site site);
SHMWIN_DECL void push(segment_table* table, int rank, byte_span data, call_site site);
SHMWIN_DECL void reserve(segment_table* table, std::size_t count, call_site site);
SHMWIN_DECL void resize(segment_table* table, std::size_t count, initialiser initialise, call_site site);
SHMWIN_DECL void shrink_to_fit(segment_table* table, call_site site);

/// `alltoallv` into a window. `describe` gives its input, and may throw usage_error.
SHMWIN_DECL void migrate(const comm_view* view, function_ref<ragged_args()> describe, segment_table* table,
                         call_site site);

/// A table of the root's `range()`, which may throw usage_error.
SHMWIN_DECL std::unique_ptr<segment_table> replicate(const comm_view* view, const element_kind& element,
                                                     function_ref<byte_span()> range, int root, call_site site);

/// A table that the root, or without one each rank, writes by `fill(start, elements)`.
SHMWIN_DECL std::unique_ptr<segment_table> replicate(const comm_view* view, const element_kind& element,
                                                     std::size_t count, initialiser initialise,
                                                     function_ref<void(std::byte*, interval)> fill,
                                                     std::optional<int> root, call_site site);

SHMWIN_DECL std::unique_ptr<segment_table> replicate_produced(const comm_view* view, const element_kind& element,
                                                              producer produce, int root, call_site site);

SHMWIN_DECL std::unique_ptr<segment_table> make_node_array(const comm_view* view, const element_kind& element,
                                                           std::size_t count, initialiser initialise, call_site site);
SHMWIN_DECL void allreduce_nodes(const comm_view* view, const segment_table* table, const element_kind& element,
                                 const combiner& op, call_site site);
SHMWIN_DECL void broadcast_nodes(const comm_view* view, const segment_table* table, const element_kind& element,
                                 int root, call_site site);

}  // namespace shmwin::detail

#ifndef SHMWIN_SEPARATE_COMPILATION
#include <shmwin/detail/entry/windows.ipp>
#endif
