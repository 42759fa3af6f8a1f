#pragma once

#include <cstddef>
#include <utility>

#include <shmwin/detail/halo/halo_plan.hpp>

namespace shmwin::detail {

/// The arrays of one round, once they are known to suit the plan.
struct halo_arrays {
  /// Throws usage_error.
  halo_arrays(const halo_plan& plan, halo_args a) {
    if (are_conflicting(a.owned.order, a.ghosts.order)) [[unlikely]] {
      refuse(plan, {"the arrays have different layouts: the owned one is ", describe_order(a.owned.order),
                    ", and that of the ghosts is ", describe_order(a.ghosts.order),
                    "; copy one into the layout of the other"});
    }
    if (!plan.field_extents.empty()) {
      require_field(plan, a.owned);
      require_field(plan, a.ghosts);
    } else if (!plan.has_places) {
      if (a.is_one_array ? a.ghosts.count < plan.ghost_count : a.ghosts.count != plan.ghost_count) [[unlikely]]
        refuse(plan, {"the halo has ", plan.ghost_count, " ghosts, but their array has ", a.ghosts.count, " elements"});
      if (a.is_one_array) a.ghosts.data += (a.owned.count -= plan.ghost_count) * plan.element.kind.size;
    } else if (a.ghosts.count < plan.ghost_extent.end) [[unlikely]] {
      refuse(plan, {"a ghost has the place ", plan.ghost_extent.end - 1, ", but the array has ", a.ghosts.count,
                    " elements"});
    }
    if (a.owned.count < plan.owned_extent.end) [[unlikely]] {
      refuse(plan, {"rank ", plan.wants_highest, " wants the index ", plan.owned_extent.end - 1, ", but the array has ",
                    a.owned.count, a.is_one_array && !plan.has_places ? " elements before its ghosts" : " elements"});
    }
    const auto bytes_in = [&](std::byte* array, interval elements) {
      return byte_span{array + elements.begin * plan.element.kind.size, elements.size() * plan.element.kind.size};
    };
    read = bytes_in(source = a.owned.data, plan.owned_extent);
    written = bytes_in(target = a.ghosts.data, plan.ghost_extent);
    source_order = a.owned.order;
    target_order = a.ghosts.order;
    if (a.op == nullptr) return;
    std::swap(source, target);
    std::swap(read, written);
    std::swap(source_order, target_order);
  }

  std::byte* source;
  std::byte* target;
  byte_span read;  ///< From the first byte that the round reads to the last.
  byte_span written;
  index_order source_order;
  index_order target_order;

 private:
  [[noreturn, gnu::cold, gnu::noinline]] static void refuse(const halo_plan& plan, fragments why) {
    raise<usage_error>({"on rank ", plan.comm.rank, ", ", text(why)});
  }

  static void require_field(const halo_plan& plan, const erased_buffer& array) {
    if (array.count != plan.field_length) [[unlikely]] {
      refuse(plan, {"the grid's extents() make ", plan.field_length, " elements, but the array has ", array.count});
    }
    if (array.order > index_order::row_major) [[unlikely]]
      refuse(plan, {"the array of a grid must be row-major, as LayoutRight is"});
  }
};

}  // namespace shmwin::detail
