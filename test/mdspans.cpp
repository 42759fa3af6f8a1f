// An mdspan is a buffer of its elements, and its layout and extents are checked.
#include <mdspan>
#include <numeric>

#include "harness.hpp"

namespace {

using row_major = std::mdspan<int, std::dextents<int, 2>>;
using column_major = std::mdspan<int, std::dextents<int, 2>, std::layout_left>;

struct doubling_accessor {
  using offset_policy = doubling_accessor;
  using element_type = int;
  using reference = int&;
  using data_handle_type = int*;
  static int& access(int* first, std::size_t i) { return first[2 * i]; }
  static int* offset(int* first, std::size_t i) { return first + 2 * i; }
};

static_assert(sw::output<row_major> && std::same_as<sw::element_t<row_major>, int> && !sw::value<row_major>);
static_assert(!sw::output<std::mdspan<const int, std::extents<int, 3>>> && !sw::shareable<row_major>);
static_assert(!sw::buffer<std::vector<row_major>> && !sw::buffer<std::pair<int, row_major>>);
static_assert(!sw::buffer<std::mdspan<int, std::dextents<int, 1>, std::layout_right, doubling_accessor>>);

}  // namespace

TEST_CASE("an mdspan transfers its elements") {
  on_ranks([](comm& world) {
    std::vector<int> values(6, world.rank());
    const column_major matrix{values.data(), 2, 3};
    sw::broadcast(world, matrix, world.size() - 1);
    EXPECT(matrix.data_handle() == values.data() && values == std::vector(6, world.size() - 1));
    EXPECT(sw::iallreduce(world, row_major{values.data(), 3, 2}, sw::op::max).wait() == values);
    EXPECT(sw::allgather(world, std::mdspan<int, std::extents<int>>{values.data()}).size() == uz(world.size()));

    const std::layout_stride::mapping with_gaps{std::dextents<int, 2>{2, 2}, std::array{3, 1}};
    EXPECT_THROWS("usage_error.*not contiguous: its 4 elements are spread over 5",
                  sw::broadcast(world, std::mdspan{values.data(), with_gaps}, 0));
    std::vector<int> sums(6);
    EXPECT_THROWS("usage_error.*different layouts",
                  sw::allreduce(world, matrix, row_major{sums.data(), 2, 3}, sw::op::sum));
  });
}

TEST_CASE("a message is rejected by a buffer of another layout or other extents") {
  on_ranks([](comm& world) {
    const int next = (world.rank() + 1) % world.size();
    for (const int n : {3, 50000}) {
      std::vector<int> sent(2 * uz(n));
      std::ranges::iota(sent, 0);
      std::vector<int> got(4 * uz(n));
      const auto transfer = [&](const auto& in, const auto& out) {
        return sw::sendrecv(world, in, next, out, sw::any_source).count;
      };
      const row_major rows{sent.data(), 2, n};
      EXPECT_THROWS("usage_error.*has a row-major layout, but the buffer has a column-major one; it was discarded",
                    transfer(rows, column_major{got.data(), 2, n}));
      EXPECT_THROWS("usage_error.*other extents than the buffer", transfer(rows, row_major{got.data(), n, 2}));
      EXPECT(got == std::vector(got.size(), 0));

      const row_major more_rows{got.data(), 4, n};
      EXPECT(transfer(rows, more_rows) == sent.size() && more_rows[1, n - 1] == 2 * n - 1);
      EXPECT(transfer(column_major{sent.data(), 2, n}, column_major{got.data(), 2, 2 * n}) == sent.size());
      EXPECT(transfer(column_major{sent.data(), 2, n}, std::span{got}) == sent.size());
      EXPECT(transfer(sent, column_major{got.data(), 2, n}) == sent.size());
    }
  });
}

TEST_CASE("a halo rejects arrays of different layouts, and a grid's field of other extents") {
  on_ranks([](comm& world) {
    const std::array all{0, 1, 2, 3, 4, 5};
    auto listed = sw::make_halo<int>(world, {sw::parcel{(world.rank() + 1) % world.size(), all}});
    std::array owned = all;
    std::array<int, 6> ghosts{};
    EXPECT_THROWS("usage_error.*different layouts: the owned one is column-major, and that of the ghosts is row-major",
                  listed.exchange(column_major{owned.data(), 2, 3}, row_major{ghosts.data(), 2, 3}));
    listed.exchange(column_major{owned.data(), 2, 3}, ghosts);
    EXPECT(ghosts == all);

    const sw::grid<2> grid{world, {8 * world.size(), 1}};
    auto sides = sw::make_halo<int>(world, grid);
    std::vector<int> field(grid.size());
    EXPECT_THROWS(
        "usage_error: shmwin: exchange at mdspans.cpp.*the extents 3 x 10, but the grid's extents.. are 10 x 3",
        sides.iexchange(row_major{field.data(), 3, 10}));
    sides.exchange(row_major{field.data(), 10, 3});
    sides.exchange(std::mdspan{field.data(), 10, 3, 1});
  });
}

TEST_CASE("neighbours whose arrays have different layouts are a mismatch", "[fails][peers]") {
  CHECK_MATCHES(error_of([](comm& world) {
                  auto halo = sw::make_halo<int>(world, {sw::parcel{(world.rank() + 1) % world.size(), std::array{1}}});
                  std::array<int, 6> field{};
                  world.rank() == 0 ? halo.exchange(column_major{field.data(), 2, 3})
                                    : halo.exchange(row_major{field.data(), 2, 3});
                }),
                "^mismatch_error.*neighbours differ in the layout of their arrays.*column-major");
}
