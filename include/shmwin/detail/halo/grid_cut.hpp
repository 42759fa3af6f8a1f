#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <span>
#include <string>
#include <utility>

#include <shmwin/detail/comm/endpoint.hpp>
#include <shmwin/detail/erased/halo_args.hpp>
#include <shmwin/detail/halo/factoring.hpp>

namespace shmwin::detail {

/// A box of cells, cut into one block a rank. The blocks of a node form a *tile*, or several if the nodes differ in
/// size. Ranks fill the tiles node by node, and both tiles and their blocks are counted in row-major order.
class grid_cut {
 public:
  /// Throws usage_error.
  grid_cut(const comm_state& comm, const grid_args& args)
      : ranks_(comm.ranks), context_(comm.context), me_(comm.rank), axes_(args.cells.size()) {
    if (args.width < 0) raise<usage_error>({"the width ", args.width, " is negative"});
    width_ = static_cast<std::size_t>(args.width);
    for (std::size_t a = 0; a < axes_.size(); ++a) {
      if (args.cells[a] < 0) raise<usage_error>({"axis ", a, " has ", args.cells[a], " cells"});
      axes_[a] = {static_cast<std::size_t>(args.cells[a]), args.periodic[a]};
    }
    cut_into_blocks();
    for (int node = 0; node < ranks_.node_count(); ++node) tile_ = std::gcd(tile_, index(ranks_.size_of(node)));
    cut_into_tiles();
    find_own_block();
  }

  [[nodiscard]] interval own_cells(std::size_t a) const { return axes_[a].cells_of(axes_[a].own); }

  /// The cells of the caller's block with its ghosts.
  [[nodiscard]] std::size_t field_length() const { return field_length_; }

  [[nodiscard]] small_vector<std::size_t> get_field_extents() const {
    small_vector<std::size_t> extents;
    for (std::size_t a = 0; a < axes_.size(); ++a) extents.push_back(own_cells(a).size() + 2 * width_);
    return extents;
  }

  /// The position of the caller's block among all, in row-major order. Unlike its rank, it does not depend on the
  /// nodes.
  [[nodiscard]] int get_block_index() const {
    std::size_t position = 0;
    for (const axis& a : axes_) position = position * a.blocks + a.own;
    return static_cast<int>(position);
  }

  [[nodiscard]] std::uint64_t hash() const {
    std::uint64_t all = mix(0, width_);
    for (const axis& a : axes_) all = mix(all, 2 * a.cells + (a.is_periodic ? 1 : 0));
    return all;
  }

  void require_made_on(const comm_state& comm) const {
    if (comm.context != context_ || comm.rank != me_ || comm.size() != ranks_.size())
      raise<usage_error>({"the grid was not made on this communicator"});
  }

  /// Throws usage_error for a cell outside the box.
  [[nodiscard]] int owner_of(std::span<const std::int64_t> cell) const {
    small_vector<std::size_t> block(axes_.size());
    for (std::size_t a = 0; a < axes_.size(); ++a) {
      if (cell[a] < 0 || std::cmp_greater_equal(cell[a], axes_[a].cells))
        raise<usage_error>({"the cell is at ", cell[a], " on axis ", a, ", which has ", axes_[a].cells, " cells"});
      block[a] = axes_[a].block_of(static_cast<std::size_t>(cell[a]));
    }
    return rank_of(block);
  }

  /// Lists the ghosts of the caller's block, side by side and row by row.
  void for_each_ghost_row(bool only_faces, function_ref<void(const ghost_run&)> add) const {
    small_vector<std::size_t> block(axes_.size());
    small_vector<span_of_side> spans(axes_.size());
    for_each_side(0, 0, {only_faces, block, spans, add});
  }

 private:
  struct axis {
    /// Blocks differ by a cell at most, and the longer ones come first.
    [[nodiscard]] interval cells_of(std::size_t block) const { return even_part(cells, block, blocks); }

    [[nodiscard]] std::size_t block_of(std::size_t cell) const {
      const std::size_t length = cells / blocks;
      const std::size_t longer = cells % blocks;
      return cell < longer * (length + 1) ? cell / (length + 1) : (cell - longer) / length;
    }

    std::size_t cells = 0;
    bool is_periodic = false;
    std::size_t blocks = 1;
    std::size_t in_tile = 1;  // blocks
    std::size_t own = 0;      // the caller's block
  };

  /// Along one axis: the ghosts on some side of the caller's block, and their elements in the owner's array.
  struct span_of_side {
    std::size_t count;
    std::size_t place, own_extent;
    std::size_t index, owners_extent;
  };

  struct listing {
    bool only_faces;
    std::span<std::size_t> block;
    std::span<span_of_side> spans;
    function_ref<void(const ghost_run&)> add;
  };

  /// The cells in all cuts, with so many parts along each axis.
  [[nodiscard]] double area_of_cuts(function_ref<std::size_t(std::size_t)> parts) const {
    double area = 0;  // as a multiple of the volume
    for (std::size_t a = 0; a < axes_.size(); ++a) {
      const std::size_t cuts = axes_[a].is_periodic && parts(a) > 1 ? parts(a) : parts(a) - 1;
      area += static_cast<double>(cuts) / static_cast<double>(axes_[a].cells);
    }
    return area;
  }

  void cut_into_blocks() {
    const auto fits = [&](std::size_t a, std::size_t blocks) {
      return axes_[a].cells / blocks >= std::max<std::size_t>(width_, 1);
    };
    const auto area = [&](std::span<const std::size_t> blocks) {
      return area_of_cuts([&](std::size_t a) { return blocks[a]; });
    };
    const small_vector<std::size_t> best = best_factors(index(ranks_.size()), axes_.size(), fits, area);
    if (best.empty()) {
      std::string cells;
      for (const axis& a : axes_) cells += text({cells.empty() ? "" : " x ", a.cells});
      raise<usage_error>({"a grid of ", cells, " cells cannot be cut into ", ranks_.size(), " blocks of at least ",
                          std::max<std::size_t>(width_, 1), " cells a side, as a ghost width of ", width_, " needs"});
    }
    for (std::size_t a = 0; a < axes_.size(); ++a) axes_[a].blocks = best[a];
  }

  void cut_into_tiles() {
    const auto fits = [&](std::size_t a, std::size_t in_tile) { return axes_[a].blocks % in_tile == 0; };
    const auto area = [&](std::span<const std::size_t> in_tile) {
      return area_of_cuts([&](std::size_t a) { return axes_[a].blocks / in_tile[a]; });
    };
    const small_vector<std::size_t> best = best_factors(tile_, axes_.size(), fits, area);
    for (std::size_t a = 0; a < axes_.size(); ++a) axes_[a].in_tile = best[a];
  }

  void find_own_block() {
    const std::size_t position = index(ranks_.ranks_before(ranks_.node()) + ranks_[me_].member);
    std::size_t tile = position / tile_;
    std::size_t within = position % tile_;
    std::size_t largest_field = 1;
    for (std::size_t i = axes_.size(); i-- > 0;) {
      axis& a = axes_[i];
      const std::size_t tiles = a.blocks / a.in_tile;
      a.own = tile % tiles * a.in_tile + within % a.in_tile;
      tile /= tiles;
      within /= a.in_tile;
      // The first block is the largest, so all ranks refuse the same grids.
      largest_field = checked_product(largest_field, checked_sum(a.cells_of(0).size(), checked_sum(width_, width_)));
      field_length_ *= a.cells_of(a.own).size() + 2 * width_;
    }
  }

  [[nodiscard]] int rank_of(std::span<const std::size_t> block) const {
    std::size_t tile = 0;
    std::size_t within = 0;
    for (std::size_t i = 0; i < axes_.size(); ++i) {
      const axis& a = axes_[i];
      tile = tile * (a.blocks / a.in_tile) + block[i] / a.in_tile;
      within = within * a.in_tile + block[i] % a.in_tile;
    }
    return ranks_.by_node(static_cast<int>(tile * tile_ + within));
  }

  /// Chooses, for this axis and those after it, the block before the caller's, the same, or the one after. `outward`
  /// counts the axes so far on which it is not the same.
  void for_each_side(std::size_t i, int outward, const listing& l) const {
    if (i == axes_.size()) return outward != 0 ? for_each_row(0, {rank_of(l.block), 0, 0, 0}, l) : void();
    const axis& a = axes_[i];
    const std::size_t length = a.cells_of(a.own).size();
    for (const int side : {-1, 0, 1}) {
      const bool is_edge = side < 0 ? a.own == 0 : side > 0 && a.own + 1 == a.blocks;
      if ((is_edge && !a.is_periodic) || (side != 0 && (width_ == 0 || (l.only_faces && outward != 0)))) continue;
      l.block[i] = (a.own + a.blocks - 1 + index(side + 1)) % a.blocks;
      const std::size_t theirs = a.cells_of(l.block[i]).size();
      span_of_side& s =
          l.spans[i] = {side == 0 ? length : width_, width_, length + 2 * width_, width_, theirs + 2 * width_};
      if (side < 0) s.place = 0, s.index = theirs;
      if (side > 0) s.place = width_ + length;
      for_each_side(i + 1, outward + side * side, l);
    }
  }

  /// `outer` has the index and the place that the axes before this one make.
  void for_each_row(std::size_t i, ghost_run outer, const listing& l) const {
    const span_of_side& s = l.spans[i];
    const auto further = [](std::int64_t at, std::size_t extent, std::size_t offset) {
      return static_cast<std::int64_t>(static_cast<std::size_t>(at) * extent + offset);
    };
    ghost_run run{outer.owner, further(outer.index, s.owners_extent, s.index),
                  further(outer.place, s.own_extent, s.place), s.count};
    if (i + 1 == axes_.size()) return l.add(run);
    for (std::size_t k = 0; k < s.count; ++k, ++run.index, ++run.place) for_each_row(i + 1, run, l);
  }

  const layout ranks_;
  const std::uint64_t context_;
  const int me_;
  small_vector<axis> axes_;
  std::size_t width_ = 0;
  std::size_t tile_ = 0;  // its blocks
  std::size_t field_length_ = 1;
};

}  // namespace shmwin::detail
