#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <string>

#include <shmwin/detail/base/function_ref.hpp>
#include <shmwin/detail/base/small_vector.hpp>
#include <shmwin/detail/base/text.hpp>
#include <shmwin/detail/erased/collective_args.hpp>

namespace shmwin::detail {

/// Positions in an array that follow no pattern.
using position_list = std::span<const std::uint32_t>;

/// The loops over such positions that are generated for an element type.
struct halo_element {
  const element_kind& kind;
  void (*pack)(std::byte* packed, const std::byte* array, position_list at);
  void (*unpack)(std::byte* array, const std::byte* packed, position_list at);
};

template <std::size_t Size>
void pack_listed(std::byte* __restrict packed, const std::byte* array, position_list at) {
  for (std::size_t i = 0; i < at.size(); ++i) std::memcpy(packed + i * Size, array + at[i] * Size, Size);
}

template <std::size_t Size>
void unpack_listed(std::byte* __restrict array, const std::byte* packed, position_list at) {
  for (std::size_t i = 0; i < at.size(); ++i) std::memcpy(array + at[i] * Size, packed + i * Size, Size);
}

template <class T>
inline constexpr halo_element halo_element_of{kind_of<T>, &pack_listed<sizeof(T)>, &unpack_listed<sizeof(T)>};

/// An operation, with its loop over such positions.
struct halo_operation {
  template <class T, class Op>
  static halo_operation of(Op& op) {
    const auto combine = [](void* state, std::byte* array, const std::byte* packed, position_list at) {
      for (std::size_t i = 0; i < at.size(); ++i) {
        auto* const own = reinterpret_cast<operand_t<Op, T>*>(array + at[i] * sizeof(T));
        const auto* const theirs = reinterpret_cast<const operand_t<Op, T>*>(packed + i * sizeof(T));
        combine_elements(*static_cast<Op*>(state), own, own, theirs, operands_in<Op, T>);
      }
    };
    return {combiner::of<T>(std::addressof(op)), combine};
  }

  combiner runs;
  void (*listed)(void* state, std::byte* array, const std::byte* packed, position_list at);
};

/// `op` is null in an exchange.
constexpr operation halo_call_with(const halo_operation* op) {
  return op != nullptr ? operation::accumulate : operation::exchange;
}

/// The arguments of an `exchange` or an `accumulate`.
struct halo_args {
  erased_buffer owned;
  erased_buffer ghosts;
  bool is_one_array;
  const halo_operation* op;  ///< Null in an exchange.
  call_site site;

  [[nodiscard]] operation kind() const { return halo_call_with(op); }
};

/// Ghosts in a row, of elements in a row. The numbers are as the program gave them.
struct ghost_run {
  int owner;
  std::int64_t index;
  std::int64_t place;
  std::size_t count;
};

/// Calls its argument for all of a rank's ghosts, in their order. It may throw usage_error.
using ghost_lister = function_ref<void(function_ref<void(const ghost_run&)>)>;

/// The part of a plan that the front end reads. The core's `halo_plan` derives from it.
struct halo_view {
  /// Throws usage_error if this is the halo of a grid, and a field with these `extents` has another shape. A field with
  /// one index, or without known `extents`, is a row-major array of the right shape. Extents of 1 do not count.
  void check_field_extents(std::span<const std::size_t> extents) const {
    if (field_extents.empty() || extents.size() < 2) return;
    std::size_t axis = 0;
    const auto take_next = [&] {
      while (axis < field_extents.size() && field_extents[axis] == 1) ++axis;
      return axis < field_extents.size() ? field_extents[axis++] : 1;
    };
    bool is_equal = true;
    for (const std::size_t extent : extents) is_equal = is_equal && (extent == 1 || extent == take_next());
    if (is_equal && take_next() == 1) return;
    raise<usage_error>({"the array has the extents ", format_extents(extents), ", but the grid's extents() are ",
                        format_extents(field_extents)});
  }

  [[gnu::cold]] static std::string format_extents(std::span<const std::size_t> extents) {
    std::string list;
    for (const std::size_t extent : extents) list += text({list.empty() ? "" : " x ", extent});
    return list;
  }

  std::size_t ghost_count = 0;
  small_vector<std::size_t> field_extents;  ///< Empty unless it is on a grid.
};

/// The arguments of a grid, with an entry for each axis.
struct grid_args {
  std::span<const std::int64_t> cells;
  std::int64_t width;
  std::span<const bool> periodic;
};

class grid_cut;

}  // namespace shmwin::detail
