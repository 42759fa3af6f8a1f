// Nodes whose flags climb a tree.
#include <vector>

#include "harness.hpp"

namespace {

TEST_CASE("on a tree, a small call reads a logarithmic number of flags", "[.][wide]") {
  const scoped_variable sync{"SHMWIN_SYNC", "tree"};
  on_ranks([](comm& world) {
    const sw::detail::channel& steps = state_of(world).steps;
    std::size_t levels = 0;
    for (int width = 1; width < world.size(); width *= sw::detail::fan_in) ++levels;
    for (int i = 0; i < 80; ++i) {
      const std::size_t before = steps.flags_read();
      i % 2 == 0 ? sw::barrier(world) : EXPECT(sw::allreduce(world, 1, sw::op::sum) == world.size());
      EXPECT(steps.flags_read() > before && steps.flags_read() - before <= levels * (sw::detail::fan_in - 1));
    }
    EXPECT(state_of(world).owner.shared->control_size() <= uz(world.size()) << 20U);
  });
}

TEST_CASE("on a tree, a rooted call hears only from those whose data it needs", "[.][wide]") {
  const scoped_variable sync{"SHMWIN_SYNC", "tree"};
  on_ranks([](comm& world) {
    const sw::detail::channel& steps = state_of(world).steps;
    const bool is_root = world.rank() == 0;
    for (int i = 0; i < 40; ++i) {
      sw::barrier(world);
      const std::size_t before = steps.flags_read();
      int value = is_root ? i : -1;
      sw::broadcast(world, value, 0);
      const std::vector<int> all = sw::gather(world, value, 0);
      EXPECT(all == std::vector<int>(is_root ? uz(world.size()) : 0, i));
      EXPECT(steps.flags_read() - before == (is_root ? uz(world.size() - 1) : 1));
    }
  });
}

TEST_CASE("a subtree that climbs finds out that the others are in a rooted call", "[.][wide][fails]") {
  const scoped_variable sync{"SHMWIN_SYNC", "tree"};
  CHECK_MATCHES(error_of([](comm& world) {
                  int value = 0;
                  if (world.rank() >= sw::detail::fan_in) sw::broadcast(world, value, world.size() - 1);
                  sw::barrier(world);
                }),
                "mismatch_error.*collective 1 differs in its call.*broadcast");
}

}  // namespace
