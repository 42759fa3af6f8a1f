// Grids, and halos on them.
#include <algorithm>
#include <functional>
#include <numeric>
#include <utility>

#include "programs.hpp"

namespace {

/// A grid's arguments, and the serial model of its fields.
template <std::size_t N>
struct box {
  using cell = std::array<std::int64_t, N>;

  /// Calls `visit(position in the field, number of its cell or -1, on how many axes it is a ghost, its cell)`.
  void for_each_position(const sw::grid<N>& grid, auto visit) const {
    for (std::size_t position = 0; position < grid.size(); ++position) {
      cell at{};
      int outward = 0;
      bool exists = true;
      for (std::size_t a = N, rest = position; a-- > 0; rest /= grid.extents()[a]) {
        const auto local = static_cast<std::int64_t>(rest % grid.extents()[a]) - width;
        outward += local < 0 || std::cmp_greater_equal(local, grid.owned()[a]) ? 1 : 0;
        at[a] = static_cast<std::int64_t>(grid.first()[a]) + local;
        exists = exists && (periodic[a] || (at[a] >= 0 && at[a] < cells[a]));
        at[a] = (at[a] + cells[a]) % cells[a];
      }
      visit(position, exists ? number_of(at) : -1, outward, at);
    }
  }

  [[nodiscard]] std::int64_t number_of(const cell& at) const {
    std::int64_t number = 0;
    for (std::size_t a = 0; a < N; ++a) number = number * cells[a] + at[a];
    return number;
  }

  void check(comm& world, bool only_faces) const {
    const sw::grid<N> grid{world, cells, width, periodic};
    auto halo = only_faces ? sw::make_halo<std::int64_t>(world, grid, sw::faces_only)
                           : sw::make_halo<std::int64_t>(world, grid);
    const auto is_filled = [&](std::int64_t number, int outward) {
      return number >= 0 && (outward < 2 || !only_faces);
    };
    std::vector<std::int64_t> field(grid.size(), -7);
    std::vector<std::int64_t> copies(
        static_cast<std::size_t>(std::reduce(cells.begin(), cells.end(), 1L, std::multiplies{})));
    std::vector<int> owners(copies.size());
    for_each_position(grid, [&](std::size_t position, std::int64_t number, int outward, const cell& at) {
      if (is_filled(number, outward)) ++copies[static_cast<std::size_t>(number)];
      if (outward != 0) return;
      field[position] = number;
      ++owners[static_cast<std::size_t>(number)];
      EXPECT(grid.owner_of(at) == world.rank());
    });
    sw::allreduce(world, copies, copies, sw::op::sum);
    EXPECT(sw::allreduce(world, owners, sw::op::sum) == std::vector(owners.size(), 1));

    halo.exchange(field);
    for_each_position(grid, [&](std::size_t position, std::int64_t number, int outward, const cell&) {
      EXPECT(field[position] == (is_filled(number, outward) ? number : -7));
    });
    halo.accumulate(field, sw::op::sum);
    for_each_position(grid, [&](std::size_t position, std::int64_t number, int outward, const cell&) {
      EXPECT(outward != 0 || field[position] == number * copies[static_cast<std::size_t>(number)]);
    });
  }

  cell cells;
  int width;
  std::array<bool, N> periodic;
};

}  // namespace

void check_grids(comm& world, int widest) {
  for (int width = 0; width <= widest; ++width) {
    const std::int64_t long_side = std::int64_t{std::max(width, 1)} * world.size();
    for (const bool periodic : {false, true}) {
      box<1>{{long_side + (periodic ? 0 : 1)}, width, {periodic}}.check(world, false);
      box<2>{{19, long_side + 2}, width, {periodic, true}}.check(world, width == 2);
      box<3>{{long_side + 1, 7, 6}, width, {periodic, false, periodic}}.check(world, periodic && width != 2);
    }
  }
  box<4>{{4, 3, world.size(), 5}, 1, {true, true, true, true}}.check(world, false);
}

TEST_CASE("halos on grids fill the ghosts that exist, and accumulate them") {
  on_ranks([](comm& world) { check_grids(world, 3); });
}

TEST_CASE("a grid refuses what cannot be cut, and its halo an array of another shape") {
  on_ranks([](comm& world) {
    const int ranks = world.size();
    EXPECT_THROWS(
        "usage_error: shmwin: grid at grids.cpp.*a grid of [0-9]+ x 2 cells cannot be cut into [0-9]+ blocks of at "
        "least 2",
        sw::grid<2>{world, {2 * ranks - 1, 2}, 2});
    EXPECT_THROWS("usage_error.*blocks of at least 1", sw::grid<1>{world, {ranks - 1}, 0});
    EXPECT_THROWS("usage_error.*axis 1 has -4 cells", sw::grid<2>{world, {9, -4}});
    EXPECT_THROWS("usage_error.*the width -1", sw::grid<1>{world, {99}, -1});
    EXPECT_THROWS("usage_error.*overflow", sw::grid<3>{world, {1L << 40, 1L << 40, 9}});
    EXPECT_THROWS("usage_error.*the grid is empty", sw::make_halo<int>(world, sw::grid<2>{}));

    const sw::grid<1> line{world, {4 * ranks}};
    EXPECT_THROWS("usage_error.*owner_of.*the cell is at -1 on axis 0", line.owner_of({-1}));
    EXPECT_THROWS("usage_error.*not made on this communicator", sw::make_halo<int>(world.node(), line));
    auto halo = sw::make_halo<int>(world, line);
    std::vector<int> field(7);
    EXPECT_THROWS("usage_error.*make 6 elements, but the array has 7", halo.exchange(field));
  });
}

TEST_CASE("ranks with different grids are a mismatch", "[fails][peers]") {
  CHECK_MATCHES(error_of([](comm& world) {
                  static_cast<void>(sw::make_halo<int>(world, sw::grid<1>{world, {100}, 1, {world.rank() == 0}}));
                }),
                "^mismatch_error.*differs in its grid");
}
