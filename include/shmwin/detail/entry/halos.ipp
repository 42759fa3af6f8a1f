#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include <shmwin/detail/entry/halos.hpp>  // NOLINT(misc-header-include-cycle): header-only, it includes this
#include <shmwin/detail/halo/grid_cut.hpp>
#include <shmwin/detail/halo/halo_call.hpp>
#include <shmwin/detail/halo/planning.hpp>
#include <shmwin/detail/message/request_handle.hpp>

namespace shmwin::detail {

inline const grid_cut& cut_of(const grid_cut* grid) {
  if (grid == nullptr) raise<usage_error>({"the grid is empty: it was default-constructed or moved from"});
  return *grid;
}

inline halo_queue& plan_of(halo_view* plan) {
  if (plan == nullptr) raise<usage_error>({"the halo is empty: it was default-constructed or moved from"});
  return static_cast<halo_queue&>(*plan);
}

inline std::unique_ptr<queued_round> queue_round(const std::shared_ptr<halo_view>& plan, const halo_args& args,
                                                 bool nonblocking) {
  halo_queue& queue = plan_of(plan.get());
  auto started = std::make_unique<queued_round>(std::shared_ptr<halo_queue>{plan, &queue}, args, nonblocking);
  queue.push(*started);
  return started;
}

/// A blocking call behind pending ones.
[[gnu::noinline]] inline void run_queued_round(const std::shared_ptr<halo_view>& plan, const halo_args& args) {
  const std::unique_ptr<queued_round> call = queue_round(plan, args, false);
  rank_state& self = call->round.comm().self();
  await(self, *call, *call, [&] { return call->poll(self); });
  call->rethrow_error();
}

SHMWIN_DECL std::shared_ptr<const grid_cut> cut_grid(const comm_view* view, const grid_args& args,
                                                     std::span<std::size_t> first, std::span<std::size_t> owned,
                                                     call_site site) try {
  const auto made = std::make_shared<const grid_cut>(state_of(view), args);
  for (std::size_t axis = 0; axis < first.size(); ++axis) {
    first[axis] = made->own_cells(axis).begin;
    owned[axis] = made->own_cells(axis).size();
  }
  return made;
} catch (const error&) {
  rethrow_from("grid", site);
}

SHMWIN_DECL int owner_in_grid(const grid_cut* grid, std::span<const std::int64_t> cell, call_site site) {
  return as_call("owner_of", site, [&] { return cut_of(grid).owner_of(cell); });
}

SHMWIN_DECL std::shared_ptr<halo_view> make_halo(const comm_view* view, const halo_element& element, ghost_lister list,
                                                 bool has_places, call_site site) try {
  planning making{state_of(view), element, site};
  making.plan().has_places = has_places;
  return making.finish(list);
} catch (const error&) {
  rethrow_from(operation::make_halo, site);
}

SHMWIN_DECL std::shared_ptr<halo_view> make_halo(const comm_view* view, const halo_element& element,
                                                 const grid_cut* grid, bool only_faces, call_site site) try {
  static constexpr label whole{"on a grid"};
  static constexpr label faces{"on a grid's faces"};
  planning making{state_of(view), element, site};
  making.plan().has_places = true;
  return making.finish([&](function_ref<void(const ghost_run&)> add) {
    cut_of(grid).require_made_on(making.plan().comm);
    making.sign(only_faces ? faces : whole, grid->hash());
    making.plan().field_length = grid->field_length();
    making.plan().field_extents = grid->get_field_extents();
    making.set_order_key(grid->get_block_index());
    grid->for_each_ghost_row(only_faces, add);
  });
} catch (const error&) {
  rethrow_from(operation::make_halo, site);
}

[[gnu::flatten]] SHMWIN_DECL void use_halo(const std::shared_ptr<halo_view>& plan, const halo_args& args) try {
  halo_queue& p = plan_of(plan.get());
  const observed scope{p.comm, args.kind(), false, args.site, [&] { return particulars_of(p, args); }};
  p.is_empty() ? blocking_round{p, args}.run() : run_queued_round(plan, args);
} catch (const error&) {
  rethrow_from(args.kind(), args.site);
}

SHMWIN_DECL request_core launch_halo(const std::shared_ptr<halo_view>& plan, const halo_args& args) try {
  halo_plan& p = plan_of(plan.get());
  const observed scope{p.comm, args.kind(), true, args.site, [&] { return particulars_of(p, args); }};
  return request_of(p.comm.owner, queue_round(plan, args, true));
} catch (const error&) {
  rethrow_from(args.kind(), true, args.site);
}

}  // namespace shmwin::detail
