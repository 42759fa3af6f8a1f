#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <string_view>
#include <vector>

#include <shmwin/detail/base/function_ref.hpp>
#include <shmwin/detail/base/linkage.hpp>
#include <shmwin/detail/erased/comm_view.hpp>
#include <shmwin/operation.hpp>
#include <shmwin/options.hpp>

namespace shmwin::detail {

class host;

/// The communicators of this process's ranks. Collective over the host's processes.
SHMWIN_DECL std::vector<comm_ptr> start_ranks(std::shared_ptr<host> backend);

/// Calls `body` with each of `ranks` on a thread of its own, and rethrows the first error.
SHMWIN_DECL void run_ranks(const std::vector<comm_ptr>& ranks, function_ref<void(const comm_ptr&)> body,
                           call_site site);

/// The ranks of `world` on the caller's node.
SHMWIN_DECL comm_ptr node_of(const comm_ptr& world);

/// Null for a negative colour.
SHMWIN_DECL comm_ptr split(const comm_view* view, int color, int key, call_site site);

SHMWIN_DECL int node_count(const comm_view* view);
SHMWIN_DECL int node_of(const comm_view* view, int rank, const char* call, call_site site);
SHMWIN_DECL observer* observe(const comm_view* view, observer* watcher);
SHMWIN_DECL void fail(const comm_view* view, std::string_view why);

/// The node's bytes that are used and reserved, the peak of the first, and those kept for reuse.
SHMWIN_DECL std::array<std::size_t, 4> memory_counts(const comm_view* view, call_site site);

}  // namespace shmwin::detail

#ifndef SHMWIN_SEPARATE_COMPILATION
#include <shmwin/detail/entry/comm.ipp>
#endif
