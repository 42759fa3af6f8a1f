// One array a node.
#include <algorithm>
#include <atomic>

#include "programs.hpp"

void check_node_arrays(comm& world, std::size_t count) {
  /// The map x -> a x + b. Composing those is associative and not commutative.
  struct line {
    std::uint64_t a, b;
  };
  const auto then = [](line f, line g) { return line{f.a * g.a, f.b * g.a + g.b}; };
  const auto line_of = [](int node, std::size_t i) { return line{2 * uz(node) + 3, i + uz(node)}; };
  const int node = world.node_of(world.rank());

  auto array = sw::make_node_array<line>(world, count);
  EXPECT(array.all().size() == count && array.local().size() - count / array.ranks().size() <= 1);
  const auto fill = [&] {
    for (std::size_t i = array.offset(world.rank()); line& f : array.local()) f = line_of(node, i++);
  };
  fill();
  sw::allreduce_nodes(world, array, then);
  for (std::size_t i = 0; i < count; ++i) {
    line all = line_of(0, i);
    for (int other = 1; other < world.node_count(); ++other) all = then(all, line_of(other, i));
    EXPECT(array.all()[i].a == all.a && array.all()[i].b == all.b);
  }
  array.sync();
  fill();
  sw::broadcast_nodes(world, array, world.size() - 1);
  for (std::size_t i = 0; i < count; ++i) EXPECT(array.all()[i].b == line_of(world.node_of(world.size() - 1), i).b);
}

TEST_CASE("node arrays are combined in node order, and copied from any root") {
  on_ranks([](comm& world) {
    for (const std::size_t count : {0U, 1U, 7U, 2500U, 150001U}) check_node_arrays(world, count);

    auto tally = sw::make_node_array<int>(world, 3);
    std::atomic_ref{tally.all()[1]}.fetch_add(1, std::memory_order_relaxed);
    sw::allreduce_nodes(world, tally, sw::op::sum);
    EXPECT(std::ranges::equal(tally.all(), std::array{0, world.size(), 0}));
  });
}

TEST_CASE("a node array refuses bad arguments, and the ranks go on") {
  on_ranks(
      [](comm& world) {
        auto array = sw::make_node_array<int>(world, 3);
        window<int> empty;
        EXPECT_THROWS("usage_error: shmwin: broadcast_nodes .*root -1 is not among",
                      sw::broadcast_nodes(world, array, -1));
        EXPECT_THROWS("usage_error.*the window is empty", sw::allreduce_nodes(world, empty, sw::op::sum));
        EXPECT_THROWS("memory_error: shmwin: make_node_array at node_arrays.cpp",
                      sw::make_node_array<int>(world, mebibyte));
        check_node_arrays(world, 10);
      },
      {.memory_limit = mebibyte});
}

TEST_CASE("ranks that disagree on a node array are a mismatch", "[fails][peers]") {
  CHECK_MATCHES(
      error_of([](comm& world) { static_cast<void>(sw::make_node_array<int>(world, world.rank() == 0 ? 3 : 4)); }),
      "^mismatch_error.*differs in its length: rank 0 called make_node_array.int x 3.");
  CHECK_MATCHES(error_of([](comm& world) {
                  std::array arrays{sw::make_node_array<int>(world, 3), sw::make_node_array<int>(world, 3)};
                  sw::allreduce_nodes(world, arrays.at(world.rank() == 0 ? 0 : 1), sw::op::sum);
                }),
                "^mismatch_error.*differs in its window");
}
