#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include <shmwin/detail/base/linkage.hpp>
#include <shmwin/detail/erased/comm_view.hpp>
#include <shmwin/detail/erased/halo_args.hpp>
#include <shmwin/detail/erased/request_core.hpp>

namespace shmwin::detail {

/// Writes the first cell of the caller's block, and its size.
SHMWIN_DECL std::shared_ptr<const grid_cut> cut_grid(const comm_view* view, const grid_args& args,
                                                     std::span<std::size_t> first, std::span<std::size_t> owned,
                                                     call_site site);
SHMWIN_DECL int owner_in_grid(const grid_cut* grid, std::span<const std::int64_t> cell, call_site site);

SHMWIN_DECL std::shared_ptr<halo_view> make_halo(const comm_view* view, const halo_element& element, ghost_lister list,
                                                 bool has_places, call_site site);
SHMWIN_DECL std::shared_ptr<halo_view> make_halo(const comm_view* view, const halo_element& element,
                                                 const grid_cut* grid, bool only_faces, call_site site);

// A null plan is that of an empty halo, and a usage_error.
SHMWIN_DECL void use_halo(const std::shared_ptr<halo_view>& plan, const halo_args& args);
SHMWIN_DECL request_core launch_halo(const std::shared_ptr<halo_view>& plan, const halo_args& args);

}  // namespace shmwin::detail

#ifndef SHMWIN_SEPARATE_COMPILATION
#include <shmwin/detail/entry/halos.ipp>
#endif
