#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>

#include <shmwin/comm.hpp>
#include <shmwin/detail/entry/halos.hpp>

namespace shmwin {

/// An integer type other than `bool`.
template <class T>
concept whole_number = std::integral<T> && !std::same_as<T, bool>;

/// The number of ghost layers, from any integer. A `bool` is none, so a list of periodic axes cannot be taken for one.
struct ghost_width {
  /// From `layer_count`.
  template <whole_number Number>
  constexpr ghost_width(Number layer_count) : value(static_cast<std::int64_t>(layer_count)) {}

  std::int64_t value;  ///< A negative one is an error of the grid.
};

/// A whole number for each axis, from a braced list or a `std::array` of any integers.
template <std::size_t N>
struct coordinates {
  /// From `{nx, ny, nz}`.
  template <whole_number... Numbers>
    requires(sizeof...(Numbers) == N)
  constexpr coordinates(Numbers... each) : values{static_cast<std::int64_t>(each)...} {}

  /// From an array.
  template <whole_number Number>
  constexpr coordinates(const std::array<Number, N>& all) {
    for (std::size_t axis = 0; axis < N; ++axis) values[axis] = static_cast<std::int64_t>(all[axis]);
  }

  std::array<std::int64_t, N> values{};  ///< The last axis runs fastest in memory.
};

/// A box of cells in `N` dimensions, cut into one block a rank, with a layer of ghosts around each block.
///
/// The cuts are as small as the number of ranks allows, and a node's blocks lie together where the counts allow that.
template <std::size_t N>
  requires(N > 0)
class grid {
 public:
  /// Has no cells.
  grid() = default;

  /// Needs no communication. Throws usage_error unless every rank can have a block that is `width` cells a side, and
  /// one at least.
  template <backend_policy B>
  grid(const comm<B>& c, coordinates<N> cells, ghost_width width = 1, std::array<bool, N> periodic = {},
       call_site site = call_site::current())
      : width_(static_cast<std::size_t>(width.value)) {
    const detail::grid_args args{cells.values, width.value, periodic};
    cut_ = detail::cut_grid(detail::access::view_of(c), args, first_, owned_, site);
  }

  /// The first cell of the caller's block, in the whole box.
  [[nodiscard]] std::array<std::size_t, N> first() const { return first_; }
  /// The cells of that block, along each axis.
  [[nodiscard]] std::array<std::size_t, N> owned() const { return owned_; }
  /// The layers of ghosts.
  [[nodiscard]] std::size_t width() const { return width_; }

  /// The block with its ghosts on each side, which is the shape of a field.
  [[nodiscard]] std::array<std::size_t, N> extents() const {
    std::array<std::size_t, N> all = owned_;
    for (std::size_t& extent : all) extent += 2 * width_;
    return all;
  }

  /// The elements of a field: the product of `extents()`.
  [[nodiscard]] std::size_t size() const {
    std::size_t product = 1;
    for (const std::size_t extent : extents()) product *= extent;
    return product;
  }

  /// The rank whose block has a cell of the box. Throws usage_error for a cell outside it.
  [[nodiscard]] int owner_of(coordinates<N> cell, call_site site = call_site::current()) const {
    return detail::owner_in_grid(cut_.get(), cell.values, site);
  }

 private:
  friend detail::access;

  std::array<std::size_t, N> first_{};
  std::array<std::size_t, N> owned_{};
  std::size_t width_ = 0;
  std::shared_ptr<const detail::grid_cut> cut_;
};

}  // namespace shmwin
